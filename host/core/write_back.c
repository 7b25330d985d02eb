#include "core/write_back.h"

#include <pthread.h>
#include <stdatomic.h>

#include "core/error.h"
#include "core/host.h"
#include "core/state.h"

enum {
    CHECKPOINT_PAGES = 2000,
    /* The log starts over only if a checkpoint ends between two writes. */
    RESTART_PAGES = 4 * CHECKPOINT_PAGES,
};

constexpr double UNASKED_SECONDS = 1;
/* A sync that served a crowd is followed by a rest, so that the next one serves many too. */
constexpr double REST_SECONDS_EACH = 0.00025;
constexpr double LONGEST_REST_SECONDS = 0.02;

struct sync {
    struct write_back *owner; /* nullptr once that is gone */
    unsigned askers;
    struct caucus_error error;
};

struct checkpoint {
    uv_work_t work;
    struct state *state;
    struct write_back *owner; /* likewise */
};

struct write_back {
    struct worker *worker;
    struct database *database;
    write_back_synced *synced;
    void *context;

    struct checkpoint *checkpoint; /* under way */
    int log_pages, checkpointed_pages;

    /* Scripts wait for syncs, so those must not queue in the pool behind another agent's count. */
    pthread_t thread;
    uv_sem_t wake;
    struct sync *_Atomic handed_over; /* the thread ends if it is woken without one */

    struct sync *sync; /* under way */
    uint64_t syncs;    /* begun */
    unsigned askers;   /* of the next one */
    bool behind;       /* a commit has come since the last one began */
    double rest_end;
    struct timer timer;
    struct job begin_sync;
};

/* Syncs */

static void plan_sync(struct write_back *self)
{
    struct loop *loop = self->worker->loop;
    if (self->sync)
        return;
    if (self->askers > 0 && self->rest_end <= loop_steady(loop))
        job_queue(loop, &self->begin_sync);
    else if (self->askers > 0)
        timer_start(loop, &self->timer, self->rest_end - loop_steady(loop));
    else if (self->behind && !timer_active(&self->timer))
        timer_start(loop, &self->timer, UNASKED_SECONDS);
}

static void end_sync(void *data)
{
    g_autofree struct sync *sync = data;
    struct write_back *self = sync->owner;
    if (!self)
        return;
    self->sync = nullptr;
    self->rest_end = loop_steady(self->worker->loop) +
                     MIN((sync->askers - 1.0) * REST_SECONDS_EACH, LONGEST_REST_SECONDS);
    self->behind |= sync->error.code != CAUCUS_OK;
    plan_sync(self);
    self->synced(self->context, self->syncs, sync->error.code ? &sync->error : nullptr);
}

static void *run_syncs(void *data)
{
    struct write_back *self = data;
    for (;;) {
        uv_sem_wait(&self->wake);
        struct sync *sync = atomic_exchange(&self->handed_over, nullptr);
        if (!sync)
            return nullptr;
        state_sync(self->worker->host->state, &sync->error);
        loop_post(self->worker->loop, end_sync, sync);
    }
}

static void begin_sync(struct job *job)
{
    struct write_back *self = OWNER(job, struct write_back, begin_sync);
    timer_stop(self->worker->loop, &self->timer);
    self->sync = g_new(struct sync, 1);
    *self->sync = (struct sync){.owner = self, .askers = self->askers};
    self->syncs++;
    self->askers = 0;
    self->behind = false;
    self->handed_over = self->sync;
    uv_sem_post(&self->wake);
}

static void on_timer(struct timer *timer)
{
    struct write_back *self = OWNER(timer, struct write_back, timer);
    job_queue(self->worker->loop, &self->begin_sync);
}

uint64_t write_back_ask(struct write_back *self)
{
    if (self->askers++ == 0)
        plan_sync(self);
    return self->syncs + 1;
}

/* Checkpoints */

static void run_checkpoint(uv_work_t *work)
{
    state_checkpoint(OWNER(work, struct checkpoint, work)->state);
}

static void end_checkpoint(uv_work_t *work, int)
{
    g_autofree struct checkpoint *checkpoint = OWNER(work, struct checkpoint, work);
    struct write_back *self = checkpoint->owner;
    if (!self)
        return;
    self->checkpoint = nullptr;
    if (self->log_pages > RESTART_PAGES) /* writes never pause, so finish the short rest here */
        sqlite3_wal_checkpoint(database_handle(self->database), nullptr);
}

static int on_log_grown(void *context, sqlite3 *, const char *, int pages)
{
    struct write_back *self = context;
    self->behind = true;
    plan_sync(self);

    self->log_pages = pages;
    if (pages < self->checkpointed_pages)
        self->checkpointed_pages = 0;
    if (!self->checkpoint && pages >= self->checkpointed_pages + CHECKPOINT_PAGES) {
        self->checkpointed_pages = pages;
        self->checkpoint = g_new(struct checkpoint, 1);
        *self->checkpoint = (struct checkpoint){.state = self->worker->host->state, .owner = self};
        uv_queue_work(loop_uv(self->worker->loop), &self->checkpoint->work, run_checkpoint,
                      end_checkpoint);
    }
    return SQLITE_OK;
}

/* Creation and destruction */

struct write_back *write_back_new(struct worker *worker, struct database *database,
                                  write_back_synced *synced, void *context,
                                  struct caucus_error *error)
{
    struct write_back *self = g_new(struct write_back, 1);
    *self = (struct write_back){.worker = worker,
                                .database = database,
                                .synced = synced,
                                .context = context,
                                .timer.fire = on_timer,
                                .begin_sync.run = begin_sync};
    uv_sem_init(&self->wake, 0);
    int status = pthread_create(&self->thread, nullptr, run_syncs, self);
    if (status != 0) {
        fail(error, CAUCUS_FAILED, "cannot start a thread: %s", g_strerror(status));
        uv_sem_destroy(&self->wake);
        g_free(self);
        return nullptr;
    }
    sqlite3_wal_hook(database_handle(database), on_log_grown, self);
    return self;
}

void write_back_free(struct write_back *self)
{
    if (!self)
        return;
    sqlite3_wal_hook(database_handle(self->database), nullptr, nullptr);
    uv_sem_post(&self->wake);
    pthread_join(self->thread, nullptr);
    uv_sem_destroy(&self->wake);
    if (self->checkpoint)
        self->checkpoint->owner = nullptr;
    if (self->sync)
        self->sync->owner = nullptr;
    if (self->behind) /* closing syncs only if no other process has the file open */
        state_sync(self->worker->host->state, nullptr);
    timer_stop(self->worker->loop, &self->timer);
    job_cancel(self->worker->loop, &self->begin_sync);
    g_free(self);
}
