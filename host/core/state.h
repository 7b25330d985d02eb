/* state.h: the state folder, which workers and processes share. It holds the journal's file and the
 * locks that give each agent id to one process. Safe from any thread. */
#pragma once

#include <stdint.h>

#include "core/config.h"
#include "core/database.h"

struct state;

/* Touches nothing until state_connect. */
struct state *state_new(const struct caucus_config *config);
void state_free(struct state *state);

/* A new connection to the journal, for the caller to close. */
struct database *state_connect(struct state *state, struct caucus_error *error);
/* Copies the write-ahead log into the file. Waits for the disk, so not for a loop's thread. */
void state_checkpoint(struct state *state);
/* Has the disk hold every commit so far. It waits for that too. */
bool state_sync(struct state *state, struct caucus_error *error);

/* Takes the agent with this number in the journal, until state_release or the process's end. */
bool state_claim(struct state *state, int64_t agent, const char *id, struct caucus_error *error);
void state_release(struct state *state, int64_t agent);
