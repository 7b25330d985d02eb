#include "core/journal.h"

#include "core/backoff.h"
#include "core/clock.h"
#include "core/host.h"
#include "core/state.h"

enum {
    BATCH_ENTRIES = 2048,
    CHECKPOINT_PAGES = 2000,
    /* The log starts over only if a checkpoint ends between two writes. */
    RESTART_PAGES = 4 * CHECKPOINT_PAGES,
    LOCK_WAIT_MS = 2000,
    LOCK_COMPLAINT_FAILURES = 16,
};

constexpr double DEFERRAL_SECONDS = 0.05;
constexpr double SYNC_SECONDS = 1; /* what a power cut can take */
constexpr struct backoff RETRY = {0.001, 0.25};

struct disk_work {
    uv_work_t work;
    struct state *state;
    struct journal *journal; /* nullptr once that is gone */
};

struct journal {
    struct worker *worker;
    struct database *database;
    GQueue deferred, unsaved, committed;
    struct timer deferral;
    struct job flush;
    struct timer retry;
    unsigned failures;
    bool complained;
    double last_try_failed_at;
    int log_pages, checkpointed_pages;
    struct timer sync_due;
    struct disk_work *checkpoint, *sync;
};

/* Checkpoints and syncs wait for the disk, so they run in the thread pool. */

static struct disk_work *begin_disk_work(struct journal *journal, uv_work_cb run,
                                         uv_after_work_cb end)
{
    struct disk_work *disk = g_new(struct disk_work, 1);
    *disk = (struct disk_work){.state = journal->worker->host->state, .journal = journal};
    uv_queue_work(loop_uv(journal->worker->loop), &disk->work, run, end);
    return disk;
}

/* Returns its journal, or nullptr if that is gone. */
static struct journal *end_disk_work(uv_work_t *work)
{
    g_autofree struct disk_work *disk = OWNER(work, struct disk_work, work);
    return disk->journal;
}

static void run_checkpoint(uv_work_t *work)
{
    state_checkpoint(OWNER(work, struct disk_work, work)->state);
}

static void end_checkpoint(uv_work_t *work, int)
{
    struct journal *journal = end_disk_work(work);
    if (!journal)
        return;
    journal->checkpoint = nullptr;
    if (journal->log_pages > RESTART_PAGES) /* writes never pause, so finish the short rest here */
        sqlite3_wal_checkpoint(database_handle(journal->database), nullptr);
}

static void run_sync(uv_work_t *work)
{
    state_sync(OWNER(work, struct disk_work, work)->state);
}

static void end_sync(uv_work_t *work, int)
{
    struct journal *journal = end_disk_work(work);
    if (journal)
        journal->sync = nullptr;
}

static void on_sync_due(struct timer *timer)
{
    struct journal *journal = OWNER(timer, struct journal, sync_due);
    if (journal->sync)
        timer_start(journal->worker->loop, timer, SYNC_SECONDS);
    else
        journal->sync = begin_disk_work(journal, run_sync, end_sync);
}

static int on_log_grown(void *context, sqlite3 *, const char *, int pages)
{
    struct journal *journal = context;
    if (!timer_active(&journal->sync_due))
        timer_start(journal->worker->loop, &journal->sync_due, SYNC_SECONDS);
    journal->log_pages = pages;
    if (pages < journal->checkpointed_pages)
        journal->checkpointed_pages = 0;
    if (journal->checkpoint || pages < journal->checkpointed_pages + CHECKPOINT_PAGES)
        return SQLITE_OK;
    journal->checkpointed_pages = pages;
    journal->checkpoint = begin_disk_work(journal, run_checkpoint, end_checkpoint);
    return SQLITE_OK;
}

/* Committing */

static void move(struct journal_entry *entry, GQueue *list)
{
    if (entry->list == list)
        return;
    if (entry->list)
        list_remove(entry->list, &entry->link);
    entry->list = list;
    if (list)
        list_append(list, &entry->link, entry);
}

static bool commit(struct journal *journal, unsigned count, int lock_wait_ms,
                   struct caucus_error *error)
{
    struct database *database = journal->database;
    sqlite3 *handle = database_handle(database);
    sqlite3_busy_timeout(handle, lock_wait_ms);
    database_run(database, "BEGIN IMMEDIATE", "");
    sqlite3_busy_timeout(handle, LOCK_WAIT_MS);

    bool failed = database_failed(database, error);
    GList *link = journal->unsaved.head;
    for (unsigned i = 0; i < count && !failed; i++, link = link->next) {
        struct journal_entry *entry = link->data;
        entry->write(entry, database);
        failed = database_failed(database, error);
    }
    if (!failed) {
        database_run(database, "COMMIT", "");
        failed = database_failed(database, error);
    }
    if (failed && !sqlite3_get_autocommit(handle))
        sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
    for (unsigned i = 0; i < count && !failed; i++)
        move(journal->unsaved.head->data, &journal->committed);
    return !failed;
}

static void note_failure(struct journal *journal, const struct caucus_error *why)
{
    journal->failures++;
    timer_start(journal->worker->loop, &journal->retry, backoff_delay(RETRY, journal->failures));
    if (why->code == CAUCUS_OVERLOADED && journal->failures < LOCK_COMPLAINT_FAILURES)
        return;
    /* Emptying the log lets it be written over, which takes no new space. */
    sqlite3_wal_checkpoint(database_handle(journal->database), nullptr);
    if (!journal->complained)
        log_write(journal->worker->log, CAUCUS_ERROR, nullptr,
                  "cannot write the journal, so work waits: %s", why->message);
    journal->complained = true;
}

static void note_success(struct journal *journal)
{
    if (journal->complained)
        log_write(journal->worker->log, CAUCUS_INFO, nullptr,
                  "the journal can be written again, so work resumes");
    journal->complained = false;
    journal->failures = 0;
}

static void flush(struct job *job)
{
    struct journal *journal = OWNER(job, struct journal, flush);
    if (journal->unsaved.length > 0) {
        struct caucus_error why;
        if (commit(journal, MIN(journal->unsaved.length, BATCH_ENTRIES), 0, &why))
            note_success(journal);
        else
            note_failure(journal, &why);
    }
    while (journal->committed.head) {
        struct journal_entry *entry = journal->committed.head->data;
        move(entry, nullptr);
        if (entry->saved)
            entry->saved(entry);
    }
    if (journal->unsaved.length > 0 && !timer_active(&journal->retry))
        job_queue(journal->worker->loop, job);
}

static void retry(struct timer *timer)
{
    flush(&OWNER(timer, struct journal, retry)->flush);
}

void journal_save(struct journal *journal, struct journal_entry *entry)
{
    move(entry, &journal->unsaved);
    if (!timer_active(&journal->retry))
        job_queue(journal->worker->loop, &journal->flush);
}

static void end_deferral(struct timer *timer)
{
    struct journal *journal = OWNER(timer, struct journal, deferral);
    while (journal->deferred.head)
        journal_save(journal, journal->deferred.head->data);
}

void journal_save_soon(struct journal *journal, struct journal_entry *entry)
{
    if (entry->list == &journal->unsaved)
        return;
    move(entry, &journal->deferred);
    if (!timer_active(&journal->deferral))
        timer_start(journal->worker->loop, &journal->deferral, DEFERRAL_SECONDS);
}

bool journal_flushing(const struct journal *journal)
{
    return journal->unsaved.length > 0 && !journal->complained;
}

void journal_withdraw(struct journal *journal, struct journal_entry *entry)
{
    struct caucus_error why;
    if (entry->list == &journal->deferred)
        end_deferral(&journal->deferral);
    /* Thousands may be withdrawn in a row, and one failure speaks for them all. */
    if (entry->list == &journal->unsaved && clock_steady() > journal->last_try_failed_at + 1) {
        if (commit(journal, journal->unsaved.length, LOCK_WAIT_MS, &why)) {
            job_queue(journal->worker->loop, &journal->flush);
        } else {
            journal->last_try_failed_at = clock_steady();
            log_write(journal->worker->log, CAUCUS_ERROR, nullptr,
                      "stopping with work that the journal could not take: %s", why.message);
        }
    }
    move(entry, nullptr);
}

/* The worker's part */

static void *create(void *worker)
{
    struct journal *journal = g_new(struct journal, 1);
    *journal = (struct journal){.worker = worker,
                                .deferral.fire = end_deferral,
                                .flush.run = flush,
                                .retry.fire = retry,
                                .sync_due.fire = on_sync_due};
    return journal;
}

static void destroy(void *part)
{
    struct journal *journal = part;
    if (journal->checkpoint)
        journal->checkpoint->journal = nullptr;
    if (journal->sync)
        journal->sync->journal = nullptr;
    if (timer_active(&journal->sync_due)) /* closing syncs only if no other process has it open */
        state_sync(journal->worker->host->state);
    timer_stop(journal->worker->loop, &journal->sync_due);
    job_cancel(journal->worker->loop, &journal->flush);
    timer_stop(journal->worker->loop, &journal->retry);
    timer_stop(journal->worker->loop, &journal->deferral);
    database_close(journal->database);
    g_free(journal);
}

struct journal *journal_of(struct worker *worker, struct caucus_error *error)
{
    static const struct part_type type = {create, destroy};
    struct journal *journal = worker_part(worker, &type);
    if (journal->database)
        return journal;
    journal->database = state_connect(worker->host->state, error);
    if (!journal->database)
        return nullptr;
    sqlite3_wal_hook(database_handle(journal->database), on_log_grown, journal);
    return journal;
}

struct database *journal_database(struct journal *journal)
{
    return journal->database;
}
