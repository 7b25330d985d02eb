#include "core/loop.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/timer_heap.h"

/* How long jobs, or timers, may run before sockets get their turn. */
constexpr double TURN_SECONDS = 0.002;

struct post {
    void (*function)(void *data);
    void *data;
};

struct loop {
    uv_loop_t uv;

    GQueue jobs, bulk;
    struct job run_bulk;
    uv_check_t after_io;
    uv_idle_t busy; /* active while jobs wait, so that polling does not block */

    double held_time, held_epoch; /* steady time, 0 unless held; what to add for wall time */
    GPtrArray *timers;
    uv_prepare_t before_io;
    uv_timer_t alarm; /* only ends the poll; timers fire after it */

    pthread_mutex_t lock; /* guards `posts` */
    GArray *posts;
    uv_async_t doorbell;
};

double loop_steady(const struct loop *loop)
{
    return loop->held_time > 0 ? loop->held_time : clock_steady();
}

double loop_wall(const struct loop *loop)
{
    return loop->held_time > 0 ? loop->held_epoch + loop->held_time : clock_wall();
}

static void stay_awake(uv_idle_t *)
{
}

/* libuv runs timers just before it decides how long to poll, so that poll must not block. */
static void on_alarm(uv_timer_t *alarm)
{
    uv_idle_start(&OWNER(alarm, struct loop, alarm)->busy, stay_awake);
}

static void set_alarm(uv_prepare_t *prepare)
{
    struct loop *loop = OWNER(prepare, struct loop, before_io);
    const struct timer *first = timer_heap_first(loop->timers);
    if (!first) {
        uv_timer_stop(&loop->alarm);
        return;
    }
    double seconds = CLAMP(first->due - loop_steady(loop), 0, HOUR);
    uv_update_time(&loop->uv);
    uv_timer_start(&loop->alarm, on_alarm, (uint64_t)ceil(seconds * 1000), 0);
}

/* After I/O, so that a reply which arrived during a stall beats its own deadline. */
static void fire_timers(struct loop *loop)
{
    double now = loop_steady(loop);
    for (struct timer *timer; (timer = timer_heap_first(loop->timers)) && timer->due < now;) {
        timer_heap_remove(loop->timers, timer);
        timer->fire(timer);
        if (loop_steady(loop) > now + TURN_SECONDS)
            break;
    }
}

static void run_turn(uv_check_t *check)
{
    struct loop *loop = OWNER(check, struct loop, after_io);
    fire_timers(loop);
    double end = clock_steady() + TURN_SECONDS;
    for (struct job *job; (job = list_shift(&loop->jobs));) {
        job->run(job);
        if (loop->jobs.length && clock_steady() > end)
            return;
    }
    uv_idle_stop(&loop->busy);
}

static void run_bulk(struct job *turn)
{
    struct loop *loop = OWNER(turn, struct loop, run_bulk);
    double end = clock_steady() + TURN_SECONDS;
    for (struct bulk_job *job; clock_steady() < end && (job = list_shift(&loop->bulk));)
        job->run(job);
    if (loop_has_bulk(loop))
        job_queue(loop, turn);
}

static GArray *no_posts()
{
    return g_array_new(FALSE, FALSE, sizeof(struct post));
}

void loop_run_posts(struct loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    GArray *posts = loop->posts;
    loop->posts = no_posts();
    pthread_mutex_unlock(&loop->lock);

    for (unsigned i = 0; i < posts->len; i++) {
        struct post post = g_array_index(posts, struct post, i);
        post.function(post.data);
    }
    g_array_free(posts, TRUE);
}

static void on_doorbell(uv_async_t *doorbell)
{
    loop_run_posts(OWNER(doorbell, struct loop, doorbell));
}

struct loop *loop_new(struct caucus_error *error)
{
    struct loop *loop = g_new0(struct loop, 1);
    int status = uv_loop_init(&loop->uv);
    if (status < 0) {
        g_free(loop);
        fail(error, CAUCUS_FAILED, "cannot create an event loop: %s", uv_strerror(status));
        return nullptr;
    }
    loop->run_bulk.run = run_bulk;
    loop->timers = g_ptr_array_new();
    loop->posts = no_posts();
    pthread_mutex_init(&loop->lock, nullptr);
    uv_async_init(&loop->uv, &loop->doorbell, on_doorbell);
    uv_idle_init(&loop->uv, &loop->busy);
    uv_timer_init(&loop->uv, &loop->alarm);
    uv_prepare_init(&loop->uv, &loop->before_io);
    uv_prepare_start(&loop->before_io, set_alarm);
    uv_check_init(&loop->uv, &loop->after_io);
    uv_check_start(&loop->after_io, run_turn);
    return loop;
}

/* A write to a closed socket must not end the embedding program, nor may we change its handlers. */
static void run(struct loop *loop, uv_run_mode mode)
{
    sigset_t broken_pipe, previous;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);
    uv_run(&loop->uv, mode);
    sigtimedwait(&broken_pipe, nullptr, &(struct timespec){});
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void loop_run(struct loop *loop)
{
    run(loop, UV_RUN_DEFAULT);
}

void loop_quit(struct loop *loop)
{
    uv_stop(&loop->uv);
}

void loop_free(struct loop *loop)
{
    /* Unreferenced, our own handles keep working but leave the loop to end with the last other. */
    uv_handle_t *own[] = {(uv_handle_t *)&loop->doorbell, (uv_handle_t *)&loop->busy,
                          (uv_handle_t *)&loop->alarm, (uv_handle_t *)&loop->before_io,
                          (uv_handle_t *)&loop->after_io};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        uv_unref(own[i]);
    do {
        loop_run(loop);
        loop_run_posts(loop);
    } while (uv_loop_alive(&loop->uv));

    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        uv_close(own[i], nullptr);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
    pthread_mutex_destroy(&loop->lock);
    g_array_free(loop->posts, TRUE);
    g_ptr_array_free(loop->timers, TRUE);
    g_free(loop);
}

uv_loop_t *loop_uv(struct loop *loop)
{
    return &loop->uv;
}

void job_queue(struct loop *loop, struct job *job)
{
    list_append(&loop->jobs, &job->link, job);
    uv_idle_start(&loop->busy, stay_awake);
}

void job_cancel(struct loop *loop, struct job *job)
{
    list_remove(&loop->jobs, &job->link);
}

void bulk_job_queue(struct loop *loop, struct bulk_job *job)
{
    list_append(&loop->bulk, &job->link, job);
    job_queue(loop, &loop->run_bulk);
}

void bulk_job_cancel(struct loop *loop, struct bulk_job *job)
{
    list_remove(&loop->bulk, &job->link);
}

bool loop_has_bulk(const struct loop *loop)
{
    return loop->bulk.length > 0;
}

void loop_finish_bulk(struct loop *loop)
{
    while (loop_has_bulk(loop))
        run_bulk(&loop->run_bulk);
}

void timer_start(struct loop *loop, struct timer *timer, double seconds)
{
    timer_stop(loop, timer);
    timer->due = loop_steady(loop) + fmax(seconds, 0);
    timer_heap_insert(loop->timers, timer);
}

void timer_stop(struct loop *loop, struct timer *timer)
{
    if (timer_active(timer))
        timer_heap_remove(loop->timers, timer);
}

void loop_post(struct loop *loop, void (*function)(void *data), void *data)
{
    struct post post = {function, data};
    pthread_mutex_lock(&loop->lock);
    g_array_append_val(loop->posts, post);
    uv_async_send(&loop->doorbell); /* under the lock, so that the loop cannot be freed first */
    pthread_mutex_unlock(&loop->lock);
}

void loop_hold_time(struct loop *loop, double wall)
{
    loop->held_time = 1;
    loop->held_epoch = wall - loop->held_time;
}

void loop_skip_to(struct loop *loop, double steady)
{
    loop->held_time = fmax(loop->held_time, nextafter(steady, INFINITY));
}

double loop_next_due(const struct loop *loop)
{
    const struct timer *first = timer_heap_first(loop->timers);
    return first ? first->due : INFINITY;
}

bool loop_turn(struct loop *loop)
{
    run(loop, UV_RUN_NOWAIT);
    return loop->jobs.length > 0;
}
