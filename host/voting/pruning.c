/* Walks the finished elections in key order. An index on their age would cost every election a
 * write, to speed up a job that is in no hurry. */
#include "voting/records.h"

enum { ROWS_PER_STEP = 2000, REST_SECONDS = 6 * HOUR };
constexpr double STEP_SECONDS = 0.05;

struct key {
    int64_t voter;
    char *task;
};

struct pruning {
    struct loop *loop;
    struct journal *journal;
    struct key from, to; /* `to.task` is nullptr at the end of the table */
    struct timer next;
    struct journal_entry entry;
};

static int64_t cutoff()
{
    return (int64_t)clock_wall() - RETENTION_SECONDS;
}

static void delete_range(struct journal_entry *entry, struct database *database)
{
    const struct pruning *pruning = OWNER(entry, struct pruning, entry);
    database_run(database,
                 "DELETE FROM finished WHERE (voter, task) > (?, ?) AND (voter, task) <= (?, ?) "
                 "AND at < ?",
                 "ititi", pruning->from.voter, pruning->from.task, pruning->to.voter,
                 pruning->to.task, cutoff());
}

static void move_on(struct journal_entry *entry)
{
    struct pruning *pruning = OWNER(entry, struct pruning, entry);
    bool more = pruning->to.task;
    g_free(pruning->from.task);
    pruning->from = more ? pruning->to : (struct key){0, g_strdup("")};
    pruning->to = (struct key){};
    timer_start(pruning->loop, &pruning->next, more ? STEP_SECONDS : REST_SECONDS);
}

static void examine_range(struct timer *timer)
{
    struct pruning *pruning = OWNER(timer, struct pruning, next);
    struct database *database = journal_database(pruning->journal);
    sqlite3_stmt *row =
        database_query(database,
                       "SELECT voter, task, at FROM finished "
                       "WHERE (voter, task) > (?, ?) ORDER BY voter, task LIMIT ?",
                       "iti", pruning->from.voter, pruning->from.task, (int64_t)ROWS_PER_STEP);
    bool expired = false;
    for (int64_t oldest = cutoff(); database_row(database, row);) {
        g_free(pruning->to.task);
        pruning->to = (struct key){sqlite3_column_int64(row, 0),
                                   g_strdup((const char *)sqlite3_column_text(row, 1))};
        expired |= sqlite3_column_int64(row, 2) < oldest;
    }
    if (!database_failed(database, nullptr) && expired)
        journal_save(pruning->journal, &pruning->entry);
    else
        move_on(&pruning->entry);
}

static void *create(void *owner)
{
    struct worker *worker = owner;
    struct pruning *pruning = g_new(struct pruning, 1);
    *pruning = (struct pruning){.loop = worker->loop,
                                .journal = journal_of(worker, nullptr),
                                .from.task = g_strdup(""),
                                .next.fire = examine_range,
                                .entry = {.write = delete_range, .saved = move_on}};
    timer_start(worker->loop, &pruning->next, STEP_SECONDS);
    return pruning;
}

static void destroy(void *part)
{
    struct pruning *pruning = part;
    journal_withdraw(pruning->journal, &pruning->entry);
    timer_stop(pruning->loop, &pruning->next);
    g_free(pruning->from.task);
    g_free(pruning->to.task);
    g_free(pruning);
}

void pruning_start(struct worker *worker)
{
    static const struct part_type type = {create, destroy};
    worker_part(worker, &type);
}
