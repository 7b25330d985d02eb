/* sdk.h: what an agent of the Python SDK expects around it: a queue of tasks on Redis, for
 * on_preprocess and on_data, and the record of its subject. */
#pragma once

#include "core/agent.h"
#include "core/capability.h"

extern const struct capability sdk_capability;

/* The agent's record, if it has been fetched; else nullptr. Borrowed. */
json_t *subject_known(struct agent *agent);

struct subject_request;

/* Asks SUBJECT_DB_URL, which must be set. `done` runs once, later, and the handle is valid until
 * then. */
struct subject_request *subject_fetch(struct agent *agent,
                                      void (*done)(void *context, json_t *subject,
                                                   const struct caucus_error *error),
                                      void *context);
void subject_cancel(struct subject_request *request);
