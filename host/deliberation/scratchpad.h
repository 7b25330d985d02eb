/* scratchpad.h: an agent's notes on one job. They are in its store, so they are the same however
 * the agent is called, and outlive the process. */
#pragma once

#include "core/store.h"

/* Sets `*text`, a JSON string that the caller owns, to nullptr if there are no notes. */
bool scratchpad_read(struct agent *agent, const char *job, json_t **text,
                     struct caucus_error *error);
/* As store_set. `json` spells a string. Also forgets notes that nobody has written for a week. */
struct store_write *scratchpad_write(struct agent *agent, const char *job, const char *json,
                                     void (*saved)(void *context), void *context,
                                     struct caucus_error *error);
