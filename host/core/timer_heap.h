/* timer_heap.h: timers in order of `due`, as a binary heap in a GPtrArray. */
#pragma once

#include "core/loop.h"

void timer_heap_insert(GPtrArray *heap, struct timer *timer);
void timer_heap_remove(GPtrArray *heap, struct timer *timer);
/* nullptr when empty. */
struct timer *timer_heap_first(const GPtrArray *heap);
