#include "service/records.h"

#include <string.h>

#include "core/error.h"
#include "core/json.h"

static const char *const migrations[] = {
    /* The columns from `status` to `evaluated_at` repeat fields of the documents, for queries.
     * `due` is when the task next needs attention: seconds since 1970, or infinity. A private task
     * has `readers`, as the keys of an object. The report of a complete task lacks its votes. */
    "CREATE TABLE tasks (id TEXT NOT NULL UNIQUE, status TEXT NOT NULL,"
    "  creation_time TEXT NOT NULL, scheduled_time TEXT NOT NULL, started_at TEXT,"
    "  evaluated_at TEXT, due REAL NOT NULL, retry_key TEXT, fingerprint TEXT, readers TEXT,"
    "  task TEXT NOT NULL, subject_spec TEXT NOT NULL, evaluation_spec TEXT NOT NULL, report TEXT);"
    "CREATE INDEX tasks_by_status ON tasks"
    "  (status, evaluated_at, started_at, scheduled_time, creation_time);"
    "CREATE INDEX tasks_by_due ON tasks (due) WHERE " HAS_ALARM ";"
    "CREATE UNIQUE INDEX tasks_by_retry_key ON tasks (retry_key) WHERE retry_key IS NOT NULL;"

    /* An index on voters would scatter each commit over the file. Loaded tasks know theirs. */
    "CREATE TABLE votes (number INTEGER PRIMARY KEY, task_id TEXT NOT NULL, voter TEXT NOT NULL,"
    "  qualified INTEGER NOT NULL, vote TEXT NOT NULL);"
    "CREATE INDEX votes_by_task ON votes (task_id);"

    /* Messages that a bus has yet to confirm. `channels` has a name on each line. */
    "CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, bus TEXT NOT NULL,"
    "  channels TEXT NOT NULL, message TEXT NOT NULL);"
    "CREATE INDEX outbox_by_bus ON outbox (bus);",
    nullptr,
};

const struct schema service_schema = {
    .name = "voting service's database",
    .application_id = 0x43415553, /* "CAUS" */
    .migrations = migrations,
    .survives_power_loss = true,
};

enum { TASK, ID, STATUS, REPORT, SUBJECT_SPEC, EVALUATION_SPEC };
enum { BRIEF_VOTES = 30, ALL_VOTES = -1 };

void records_reopen_object(GString *out, const char *key)
{
    g_string_truncate(out, out->len - 1);
    g_string_append_printf(out, ",\"%s\":", key);
}

static json_t *parse_column(sqlite3_stmt *row, int column)
{
    const char *text = column_text(row, column);
    return json_loads(text, JSON_ALLOW_NUL, nullptr);
}

json_t *records_election(struct database *database, const char *task_id, struct caucus_error *error)
{
    fail(error, CAUCUS_NOT_FOUND, "Task not found.");
    json_t *election = nullptr;
    sqlite3_stmt *row = database_query(
        database, "SELECT task, subject_spec, evaluation_spec FROM tasks WHERE id = ?", "t",
        task_id);
    while (database_row(database, row)) {
        election = json_pack("{s:o, s:o, s:o}", "task", parse_column(row, 0), "subject_spec",
                             parse_column(row, 1), "evaluation_spec", parse_column(row, 2));
        if (!election)
            fail(error, CAUCUS_STORAGE, "the stored task %s is damaged", task_id);
    }
    return election;
}

#define VOTES_OF_TASK "FROM votes WHERE task_id = ? AND qualified >= ?"

static sqlite3_stmt *query_votes(struct database *database, const char *task_id, bool only_counted,
                                 int64_t most)
{
    return database_query(database, "SELECT vote " VOTES_OF_TASK " ORDER BY number LIMIT ?", "tii",
                          task_id, (int64_t)only_counted, most);
}

GPtrArray *records_counted_votes(struct database *database, const char *task_id)
{
    GPtrArray *votes = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *row = query_votes(database, task_id, true, ALL_VOTES);
    while (database_row(database, row))
        g_ptr_array_add(votes, g_strdup(column_text(row, 0)));
    return votes;
}

/* As the last members of the object at the end of `out`. */
static void add_votes(GString *out, struct database *database, const char *task_id,
                      bool only_counted, bool brief)
{
    records_reopen_object(out, "votes");
    g_string_append_c(out, '[');
    sqlite3_stmt *row =
        query_votes(database, task_id, only_counted, brief ? BRIEF_VOTES : ALL_VOTES);
    for (const char *comma = ""; database_row(database, row); comma = ",")
        g_string_append(g_string_append(out, comma), column_text(row, 0));
    g_string_append_c(out, ']');
    if (brief) {
        row = database_query(database, "SELECT count(*) " VOTES_OF_TASK, "ti", task_id,
                             (int64_t)only_counted);
        json_write_integer(g_string_append(out, ",\"vote_count\":"),
                           database_number(database, row));
    }
    g_string_append_c(out, '}');
}

static void append_report(GString *out, struct database *database, sqlite3_stmt *row, bool brief)
{
    g_string_append(out, column_text(row, REPORT) ? column_text(row, REPORT) : "{}");
    if (strcmp(column_text(row, STATUS), "complete") == 0)
        add_votes(out, database, column_text(row, ID), true, brief);
}

void records_append_task(GString *out, struct database *database, sqlite3_stmt *row, bool brief)
{
    g_string_append(out, column_text(row, TASK));
    if (!column_text(row, REPORT))
        return;
    records_reopen_object(out, "report_json");
    append_report(out, database, row, brief);
    g_string_append_c(out, '}');
}

static sqlite3_stmt *query_task(struct database *database, const char *task_id)
{
    return database_query(
        database, "SELECT " TASK_COLUMNS ", subject_spec, evaluation_spec FROM tasks WHERE id = ?",
        "t", task_id);
}

void records_append_report(GString *out, struct database *database, const char *task_id, bool brief)
{
    for (sqlite3_stmt *row = query_task(database, task_id); database_row(database, row);)
        append_report(out, database, row, brief);
}

void records_append_bundle(GString *out, struct database *database, const char *task_id, bool brief)
{
    for (sqlite3_stmt *row = query_task(database, task_id); database_row(database, row);) {
        g_string_append(out, "{\"task\":");
        records_append_task(out, database, row, brief);
        g_string_append_printf(out, ",\"subject_spec\":%s,\"evaluation_input\":%s}",
                               column_text(row, SUBJECT_SPEC), column_text(row, EVALUATION_SPEC));
        add_votes(out, database, task_id, false, brief);
    }
}
