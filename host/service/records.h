/* records.h: the service's tables, and the reading of whole documents from them. Documents are kept
 * as text, and answers are spliced together from it, so that no long list is ever parsed. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "core/database.h"

extern const struct schema service_schema;

/* The columns that records_append_task needs, first in a query on `tasks`. */
#define TASK_COLUMNS "task, id, status, report"

/* Selects the tasks whose `due` is finite, through their index. */
#define HAS_ALARM "due < 1e300"

static inline const char *column_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

/* The document that stands for a task in a brief list. */
#define BRIEF_TASK                                                                                 \
    "json_object('social_task_id', id, 'status', status, 'creation_time', creation_time,"          \
    " 'created_by_subject_id', task ->> 'created_by_subject_id')"

/* These append JSON to `out`, or nothing if there is no such task. When `brief`, each list of votes
 * is cut short, and has its full length beside it. */
void records_append_task(GString *out, struct database *database, sqlite3_stmt *row, bool brief);
void records_append_report(GString *out, struct database *database, const char *task_id,
                           bool brief);
void records_append_bundle(GString *out, struct database *database, const char *task_id,
                           bool brief);

/* The stored forms, which the caller owns. nullptr with CAUCUS_NOT_FOUND or CAUCUS_STORAGE. */
json_t *records_election(struct database *database, const char *task_id,
                         struct caucus_error *error);
/* The qualified votes, oldest first, as strings that the array owns. */
GPtrArray *records_counted_votes(struct database *database, const char *task_id);

/* Turns the end of the object at the end of `out`, which is not empty, into the start of one more
 * member. The caller adds the value and the brace. */
void records_reopen_object(GString *out, const char *key);
