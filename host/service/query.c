/* generic-query. SQLite narrows by the fields that have columns; the filter decides the rest. */
#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "service/filter.h"
#include "service/office.h"
#include "service/records.h"

#define FAILED "Error during query: "

static const char *const task_columns[] = {
    "social_task_id",
    "id",
    "status",
    "status",
    "creation_time",
    "creation_time",
    "scheduled_time",
    "scheduled_time",
    "started_at",
    "started_at",
    "report_json.evaluated_at",
    "evaluated_at",
    nullptr,
};
static const char *const spec_columns[] = {"social_task_id", "id", nullptr};
static const char *const vote_columns[] = {"social_task_id", "task_id", "submitter_subject_id",
                                           "voter", nullptr};

static const struct collection {
    const char *name, *select, *from; /* the document is the first column */
    const char *const *columns;
} collections[] = {
    {"social_task_core_data", TASK_COLUMNS, "tasks", task_columns},
    {"social_choice_subject_spec", "subject_spec", "tasks", spec_columns},
    {"social_choice_evaluation_input", "evaluation_spec", "tasks", spec_columns},
    {"votes", "vote", "votes JOIN tasks ON id = task_id", vote_columns},
};

struct query {
    struct chore chore;
    struct asker asker;
    const struct collection *collection;
    json_t *filter;
    GString *found;
    struct caucus_error failure;
};

static bool matches(json_t *filter, const char *text)
{
    json_auto_t *document = json_loads(text, JSON_ALLOW_NUL, nullptr);
    return filter_matches(filter, document);
}

static bool mentions_report(const json_t *filter)
{
    g_autofree char *text = json_to_text(filter);
    return strstr(text, "\"report_json") != nullptr;
}

/* A report lists every vote, so it is put together for a filter only if that looks at it. */
static bool row_matches(const struct query *query, struct database *database, sqlite3_stmt *row,
                        bool with_report)
{
    if (!with_report)
        return matches(query->filter, column_text(row, 0));
    g_autoptr(GString) text = g_string_new(nullptr);
    records_append_task(text, database, row, false);
    return matches(query->filter, text->str);
}

static void collect(struct query *query, struct database *database, sqlite3_stmt *row, bool exact)
{
    GString *found = query->found;
    bool of_tasks = query->collection->columns == task_columns;
    bool with_report = of_tasks && mentions_report(query->filter);
    while (found->len <= MAX_RESPONSE_BYTES && database_row(database, row)) {
        if (!exact && !row_matches(query, database, row, with_report))
            continue;
        g_string_append(found, found->len > 1 ? "," : "");
        if (of_tasks && !query->asker.brief)
            records_append_task(found, database, row, false);
        else
            g_string_append(found, column_text(row, sqlite3_column_count(row) - 1));
    }
    g_string_append_c(found, ']');
}

/* Prepared here, since the database keeps its own statements for ever. */
static void search(struct chore *chore, struct database *database)
{
    struct query *query = OWNER(chore, struct query, chore);
    g_autoptr(GString) sql = g_string_new(nullptr);
    const struct collection *source = query->collection;
    bool brief = source->columns == task_columns && query->asker.brief;
    g_string_printf(sql, "SELECT %s%s FROM %s WHERE ", source->select, brief ? ", " BRIEF_TASK : "",
                    source->from);
    bool exact = filter_to_sql(query->filter, source->columns, sql);
    if (query->asker.subject)
        g_string_append(sql, " AND (readers IS NULL OR ? IN (SELECT key FROM json_each(readers)))");

    sqlite3_stmt *rows;
    if (sqlite3_prepare_v2(database_handle(database), sql->str, -1, &rows, nullptr) != SQLITE_OK) {
        fail(&query->failure, CAUCUS_STORAGE, "%s", sqlite3_errmsg(database_handle(database)));
        return;
    }
    if (query->asker.subject)
        sqlite3_bind_text(rows, 1, query->asker.subject, -1, SQLITE_STATIC);
    collect(query, database, rows, exact);
    sqlite3_finalize(rows);
}

static void on_searched(struct chore *chore, const struct caucus_error *error)
{
    g_autofree struct query *query = OWNER(chore, struct query, chore);
    g_autoptr(GString) found = query->found;
    if (error)
        asker_apologise(&query->asker, error);
    else if (query->failure.code != CAUCUS_OK)
        asker_refuse(&query->asker, STATUS_REFUSED, FAILED "%s", query->failure.message);
    else if (found->len > MAX_RESPONSE_BYTES)
        asker_refuse(&query->asker, STATUS_TOO_LARGE,
                     FAILED "more than %d MiB matches; narrow the filter",
                     MAX_RESPONSE_BYTES / MEBIBYTE);
    else
        query->asker.answer(query->asker.context, STATUS_OK, g_steal_pointer(&found));
    json_decref(query->filter);
}

static const struct collection *find_collection(const char *name, struct caucus_error *error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(collections); i++)
        if (strcmp(collections[i].name, name) == 0)
            return &collections[i];
    fail(error, CAUCUS_INVALID, "Unsupported collection: %s", name);
    return nullptr;
}

void query_run(struct service *service, const char *collection, json_t *filter, struct asker asker)
{
    struct caucus_error why;
    const struct collection *source = find_collection(collection, &why);
    if (!source || !filter_prepare(filter, &why)) {
        asker_refuse(&asker, STATUS_REFUSED, FAILED "%s", why.message);
        return;
    }
    struct query *query = g_new(struct query, 1);
    *query = (struct query){{.work = search, .done = on_searched},
                            asker,
                            source,
                            json_incref(filter),
                            .found = g_string_new("[")};
    storage_read(service->storage, &query->chore);
}
