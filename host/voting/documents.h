/* documents.h: tasks as they are sent, and tasks and reports as they are stored. Pure. */
#pragma once

#include <jansson.h>

#include "caucus.h"

/* Lua cannot tell an empty list from an empty object, so these put the right one in a field, and in
 * each field of a task. */
void document_mend_list(json_t *object, const char *key);
void task_mend_empty_fields(json_t *payload);

/* A private election in which each peer is a voter and an option, starting now. `plan` has "peers",
 * and may have "title", "description", "options", "metadata", "goal", "properties", "rule",
 * "check", "tie_breaker", "post_award", "deadline", "quorum" and "seats". The caller owns the
 * payload. */
json_t *task_for_peers(const json_t *plan, const char *creator, struct caucus_error *error);

/* A creator can fill in a report beforehand, but cannot know the id, so this proves it complete. */
bool report_names_task(const json_t *report, const char *task_id);
/* Whether `id` is a winner, a voter or an option. */
bool report_involves(const json_t *report, const char *id);
bool report_counts_vote(const json_t *report, const char *vote_id);
