/* answer.h: from what a handler returned to what is sent.
 *
 * The answer to PROPOSE is a Proposal. The answer to EVALUATE is an object from candidate id to
 * Evaluation, in the candidates' order, whose scores' sizes add up to 1 unless all are 0. */
#pragma once

#include "deliberation/context.h"

/* The caller owns the result. nullptr, with CAUCUS_BAD_REPLY, if `value` is no answer. A script's
 * nil is passed as nullptr. */
json_t *answer_from_value(enum action action, json_t *value, const json_t *context,
                          struct caucus_error *error);
/* The answer of an agent that takes no part. The caller owns it. */
json_t *answer_skip(enum action action);
bool answer_is_skip(enum action action, const json_t *answer);

/* {"evaluations": [...]}, each with its "target_id", as the exec and MCP protocols have them. The
 * caller owns it. It shares, and changes, the Evaluations of `answer`. */
json_t *answer_list_evaluations(json_t *answer);
