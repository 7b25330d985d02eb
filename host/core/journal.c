#include "core/journal.h"

#include "core/backoff.h"
#include "core/clock.h"
#include "core/host.h"
#include "core/state.h"
#include "core/write_back.h"

enum {
    BATCH_ENTRIES = 2048,
    LOCK_WAIT_MS = 2000,
    LOCK_COMPLAINT_FAILURES = 16,
};

constexpr double DEFERRAL_SECONDS = 0.05;
constexpr struct backoff RETRY = {0.001, 0.25};

struct journal {
    struct worker *worker;
    struct database *database;
    struct write_back *write_back; /* nullptr for a journal in memory */
    GQueue deferred, unsaved, unsynced, committed;
    struct timer deferral;
    struct job flush;
    struct timer retry;
    unsigned failures;
    bool complained, sync_failed;
    double last_try_failed_at;
};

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
    for (unsigned i = 0; i < count && !failed; i++) {
        struct journal_entry *entry = journal->unsaved.head->data;
        bool waits = entry->awaits_disk && journal->write_back;
        entry->sync = waits ? write_back_ask(journal->write_back) : 0;
        move(entry, waits ? &journal->unsynced : &journal->committed);
    }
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
        if (!commit(journal, MIN(journal->unsaved.length, BATCH_ENTRIES), 0, &why))
            note_failure(journal, &why);
        else if (!journal->sync_failed)
            note_success(journal);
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

static void on_synced(void *context, uint64_t sync, const struct caucus_error *error)
{
    struct journal *journal = context;
    if (!error && journal->sync_failed)
        note_success(journal);
    journal->sync_failed = error != nullptr;
    if (error) {
        /* The kernel gives up on pages that it failed to write, so they are written anew. They go
         * first, since a later write of the same key must stay later. */
        for (struct journal_entry *entry; (entry = g_queue_peek_tail(&journal->unsynced));) {
            move(entry, &journal->unsaved);
            g_queue_push_head_link(&journal->unsaved, g_queue_pop_tail_link(&journal->unsaved));
        }
        note_failure(journal, error);
        return;
    }
    for (struct journal_entry *entry;
         (entry = g_queue_peek_head(&journal->unsynced)) && entry->sync <= sync;)
        move(entry, &journal->committed);
    if (journal->committed.length > 0)
        job_queue(journal->worker->loop, &journal->flush);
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
    return journal->unsaved.length + journal->unsynced.length > 0 && !journal->complained;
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
    *journal = (struct journal){
        .worker = worker, .deferral.fire = end_deferral, .flush.run = flush, .retry.fire = retry};
    return journal;
}

static void destroy(void *part)
{
    struct journal *journal = part;
    write_back_free(journal->write_back);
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
    if (journal->database && !worker->config->throwaway_state) {
        journal->write_back = write_back_new(worker, journal->database, on_synced, journal, error);
        if (!journal->write_back)
            g_clear_pointer(&journal->database, database_close);
    }
    return journal->database ? journal : nullptr;
}

struct database *journal_database(struct journal *journal)
{
    return journal->database;
}
