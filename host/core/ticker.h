/* ticker.h: interrupts a thread each time it has used a little more CPU. An idle thread hears
 * nothing, and a busy one makes no system call for it. */
#pragma once

#include <signal.h>
#include <time.h>

constexpr double TICK_SECONDS = 0.01;

struct ticker {
    /* Runs in a signal handler on the thread. `ticks` is above 1 if the kernel merged some. */
    void (*tick)(struct ticker *ticker, int ticks);
    timer_t timer;
    sigset_t previous_mask;
};

/* Both on the thread to be measured. The signal is SIGURG, which by default is ignored. */
void ticker_start(struct ticker *ticker);
void ticker_stop(struct ticker *ticker);
