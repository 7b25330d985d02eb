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

/* The time, as clock.h has it, for whatever goes by this loop's timers. A test can hold it. */
double loop_steady(const struct loop *loop);
double loop_wall(const struct loop *loop);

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
    double due;     /* by loop_steady */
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

/* For tests, which take the place of loop_run and of time itself. */

/* Stops the loop's time at `wall`. Before any timer starts. */
void loop_hold_time(struct loop *loop, double wall);
/* Moves held time on, so that the next turn fires a timer that is due at `steady`. */
void loop_skip_to(struct loop *loop, double steady);
/* When the first timer is due; INFINITY if there is none. */
double loop_next_due(const struct loop *loop);
/* One round of I/O, timers and jobs, without blocking. Returns whether jobs are left. */
bool loop_turn(struct loop *loop);

/* A job of which thousands may fall due at once, such as loading a script. They run in order, and
 * together take one job's place in the queue, so that no job waits for them all. */
struct bulk_job {
    void (*run)(struct bulk_job *job);
    GList link;
};

/* Does nothing if it is queued already. */
void bulk_job_queue(struct loop *loop, struct bulk_job *job);
void bulk_job_cancel(struct loop *loop, struct bulk_job *job);
bool loop_has_bulk(const struct loop *loop);
/* Runs them all now, for a loop that will not turn again. */
void loop_finish_bulk(struct loop *loop);
