/* forms.h: tasks and votes as clients send them, checked and put into their stored forms. Pure.
 * A refusal names the field. */
#pragma once

#include <jansson.h>

#include "caucus.h"

/* An "election": {"task", "subject_spec", "evaluation_spec"}, each marked with `task_id`. The task
 * is scheduled, for now unless it says otherwise. The caller owns it; it shares with `payload`. */
json_t *form_election(const json_t *payload, const char *task_id, struct caucus_error *error);
/* The vote, not yet qualified, and submitted now. The caller owns it. */
json_t *form_vote(const json_t *body, struct caucus_error *error);

/* The task's voters and options, and with `creator`, whoever made it, as the keys of an object that
 * the caller owns. */
json_t *election_members(const json_t *election, bool creator);
