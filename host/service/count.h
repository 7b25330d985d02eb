/* count.h: from a closed task's stored votes to its report. The task and its votes are read on
 * a storage thread, and counted on a counting worker. No value is shared between threads. */
#pragma once

#include "core/clock.h"
#include "service/task.h"

struct count;

/* Lasts until the callback returns, which may steal the strings. */
struct count_outcome {
    char *report; /* less its votes; nullptr if a hook or the storage failed */
    struct timestamp evaluated_at;
    struct letter letter;
    enum hook_kind failed; /* HOOK_KINDS if no hook did */
    struct call_result failure;
};

/* `done` runs once, later, on the first worker. */
struct count *count_begin(const struct task *task,
                          void (*done)(void *context, struct count_outcome *outcome),
                          void *context);
/* Before `done` has run, which then it never does. Accepts nullptr. */
void count_abandon(struct count *count);
