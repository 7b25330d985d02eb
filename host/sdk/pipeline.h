/* pipeline.h: takes one task of the SDK's queue through on_preprocess and on_data. */
#pragma once

#include "core/agent.h"

/* `results` is an array, borrowed, or nullptr if the agent was cut short. */
typedef void pipeline_done(void *context, json_t *results);

/* `text` may be anything. With a `problem`, no handler is called, and that is the result. `done`
 * runs once, perhaps in here, and always before the agent's parts go. */
void pipeline_run(struct agent *agent, const char *text, size_t length, const char *problem,
                  pipeline_done *done, void *context);
