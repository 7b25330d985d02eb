#include "core/timer_heap.h"

static struct timer *at(const GPtrArray *heap, unsigned place)
{
    return heap->pdata[place - 1];
}

static void put(GPtrArray *heap, unsigned place, struct timer *timer)
{
    heap->pdata[place - 1] = timer;
    timer->place = place;
}

/* Moves the gap at `place` up or down to where `timer` belongs, and fills it. */
static void settle(GPtrArray *heap, unsigned place, struct timer *timer)
{
    for (; place > 1 && timer->due < at(heap, place / 2)->due; place /= 2)
        put(heap, place, at(heap, place / 2));
    for (unsigned child; (child = place * 2) <= heap->len; place = child) {
        if (child < heap->len && at(heap, child + 1)->due < at(heap, child)->due)
            child++;
        if (timer->due <= at(heap, child)->due)
            break;
        put(heap, place, at(heap, child));
    }
    put(heap, place, timer);
}

void timer_heap_insert(GPtrArray *heap, struct timer *timer)
{
    g_ptr_array_add(heap, timer);
    settle(heap, heap->len, timer);
}

void timer_heap_remove(GPtrArray *heap, struct timer *timer)
{
    struct timer *last = g_ptr_array_steal_index_fast(heap, heap->len - 1);
    if (last != timer)
        settle(heap, timer->place, last);
    timer->place = 0;
}

struct timer *timer_heap_first(const GPtrArray *heap)
{
    return heap->len ? at(heap, 1) : nullptr;
}
