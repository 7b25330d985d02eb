#include "core/write_back.h"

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

struct chore {
    uv_work_t work;
    struct state *state;
    struct write_back *owner; /* nullptr once that is gone */
    unsigned askers;
    struct caucus_error error;
};

struct write_back {
    struct worker *worker;
    struct database *database;
    write_back_synced *synced;
    void *context;

    struct chore *checkpoint, *sync; /* under way */
    int log_pages, checkpointed_pages;
    uint64_t syncs;  /* begun */
    unsigned askers; /* of the next one */
    bool behind;     /* a commit has come since the last one began */
    double rest_end;
    struct timer timer;
    struct job begin_sync;
};

static struct chore *begin_chore(struct write_back *self, uv_work_cb run, uv_after_work_cb end)
{
    struct chore *chore = g_new(struct chore, 1);
    *chore = (struct chore){.state = self->worker->host->state, .owner = self};
    uv_queue_work(loop_uv(self->worker->loop), &chore->work, run, end);
    return chore;
}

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

static void run_sync(uv_work_t *work)
{
    struct chore *chore = OWNER(work, struct chore, work);
    state_sync(chore->state, &chore->error);
}

static void end_sync(uv_work_t *work, int)
{
    g_autofree struct chore *chore = OWNER(work, struct chore, work);
    struct write_back *self = chore->owner;
    if (!self)
        return;
    self->sync = nullptr;
    self->rest_end = loop_steady(self->worker->loop) +
                     MIN((chore->askers - 1.0) * REST_SECONDS_EACH, LONGEST_REST_SECONDS);
    self->behind |= chore->error.code != CAUCUS_OK;
    plan_sync(self);
    self->synced(self->context, self->syncs, chore->error.code ? &chore->error : nullptr);
}

static void begin_sync(struct job *job)
{
    struct write_back *self = OWNER(job, struct write_back, begin_sync);
    timer_stop(self->worker->loop, &self->timer);
    self->sync = begin_chore(self, run_sync, end_sync);
    self->sync->askers = self->askers;
    self->syncs++;
    self->askers = 0;
    self->behind = false;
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
    state_checkpoint(OWNER(work, struct chore, work)->state);
}

static void end_checkpoint(uv_work_t *work, int)
{
    g_autofree struct chore *chore = OWNER(work, struct chore, work);
    struct write_back *self = chore->owner;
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
        self->checkpoint = begin_chore(self, run_checkpoint, end_checkpoint);
    }
    return SQLITE_OK;
}

/* Creation and destruction */

struct write_back *write_back_new(struct worker *worker, struct database *database,
                                  write_back_synced *synced, void *context)
{
    struct write_back *self = g_new(struct write_back, 1);
    *self = (struct write_back){.worker = worker,
                                .database = database,
                                .synced = synced,
                                .context = context,
                                .timer.fire = on_timer,
                                .begin_sync.run = begin_sync};
    sqlite3_wal_hook(database_handle(database), on_log_grown, self);
    return self;
}

void write_back_free(struct write_back *self)
{
    if (!self)
        return;
    sqlite3_wal_hook(database_handle(self->database), nullptr, nullptr);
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
