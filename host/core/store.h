/* store.h: an agent's place in the journal, and its durable keys and values. */
#pragma once

#include <stdint.h>

#include "core/agent.h"

/* Enters the agent in the journal, and keeps other processes from its id until it is freed. */
bool store_claim(struct agent *agent, struct caucus_error *error);
/* The agent's number in the journal, or 0 on failure. */
int64_t store_agent_number(struct agent *agent, struct caucus_error *error);

/* Each user of the store has its own `scope` of keys. This one is caucus.store's. */
#define SCRIPT_SCOPE "script"

/* Sets `*value`, which the caller owns, to nullptr if there is none. Sees unsaved writes. */
bool store_get(struct agent *agent, const char *scope, const char *key, json_t **value,
               struct caucus_error *error);

struct store_write;

/* Copies `json`; nullptr deletes. `saved` runs later, once it is durable, and the handle is valid
 * until then. nullptr on failure. */
struct store_write *store_set(struct agent *agent, const char *scope, const char *key,
                              const char *json, void (*saved)(void *context), void *context,
                              struct caucus_error *error);
/* The write goes on, but `saved` will not run. Accepts nullptr. */
void store_write_detach(struct store_write *write);

/* For a scope whose values have a time in "at": deletes, now, those from before `time`. */
void store_forget(struct agent *agent, const char *scope, int64_t time);
