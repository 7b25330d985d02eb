/* loop.h: one thread's event loop, with the three ways to run something later: a job, a timer and
 * a post. Jobs and timers live inside their owner and are cancelled at once, so unlike a libuv
 * handle they never outlive it. Everything but loop_post belongs to the loop's own thread. */
#pragma once

#include <stdint.h>

#include <uv.h>

#include "caucus.h"
#include "core/list.h"

struct loop;

struct loop *loop_new(struct caucus_error *error);
/* Returns after loop_quit. SIGPIPE is blocked meanwhile. */
void loop_run(struct loop *loop);
void loop_quit(struct loop *loop);
/* Runs leftover posts, and waits for handles that are closing and for thread-pool work. */
void loop_free(struct loop *loop);
uv_loop_t *loop_uv(struct loop *loop);

/* Jobs run in order once the current round of I/O is handled. A long queue of them takes turns with
 * I/O. Set `run` and zero the rest; find the owner with OWNER. */
struct job {
    void (*run)(struct job *job);
    GList link;
};

/* Does nothing if the job is waiting already. */
void job_queue(struct loop *loop, struct job *job);
void job_cancel(struct loop *loop, struct job *job);

/* Fires once, never early. Set `fire` and zero the rest. */
struct timer {
    void (*fire)(struct timer *timer);
    double due;
    unsigned place; /* in the loop's heap, from 1; 0 when stopped */
};

/* Starts the timer, or moves it. */
void timer_start(struct loop *loop, struct timer *timer, double seconds);
void timer_stop(struct loop *loop, struct timer *timer);

static inline bool timer_active(const struct timer *timer)
{
    return timer->place != 0;
}

/* From any thread: runs `function(data)` on the loop. One thread's posts keep their order. */
void loop_post(struct loop *loop, void (*function)(void *data), void *data);
/* Runs the posts that came too late for loop_run. */
void loop_run_posts(struct loop *loop);
