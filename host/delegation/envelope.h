/* envelope.h: tasks and replies in the Sofias message format. Pure functions. */
#pragma once

#include <jansson.h>

#include "caucus.h"

/* What a task says besides its payload. Each may be nullptr. */
struct task_labels {
    const char *tenant, *conversation, *traceparent;
};

/* The caller owns every result here. */

/* A task with a fresh id, and as yet no `reply_to`. */
json_t *envelope_new(const char *queue, const json_t *payload, const struct task_labels *labels);
/* nullptr if it is no task. Accepts nullptr. */
json_t *envelope_payload(const json_t *envelope, struct caucus_error *error);

/* One of `result` and `error` is nullptr. */
char *reply_write(const json_t *result, const struct caucus_error *error);
/* The result, or nullptr: with CAUCUS_BAD_REPLY if the reply is malformed, and with CAUCUS_FAILED
 * or CAUCUS_TOO_LARGE if it reports an error. */
json_t *reply_read(const char *text, size_t length, struct caucus_error *error);

/* For a "task" or a "result" of over MAX_MESSAGE_BYTES. Returns false. */
bool fail_as_oversized(struct caucus_error *error, const char *what);
