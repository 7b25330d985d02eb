/* extension.h: the embedder's own Lua modules, and the calls of their functions. */
#pragma once

#include <jansson.h>

#include "core/agent.h"

/* Fixed once the host runs. */
struct extension {
    char *name;
    void *context;
    struct caucus_function functions[]; /* ends with a zeroed entry */
};

void extension_free(void *extension);
/* nullptr if the host has none of that name. */
const struct extension *extension_find(const struct caucus_host *host, const char *name);

/* `value` is borrowed, and nullptr for no result or with an error. */
typedef void extension_done(void *context, json_t *value, const struct caucus_error *error);

/* Runs the function, with a JSON array of `arguments`. `done` runs once, later, on the agent's
 * worker, and the handle is valid until then. */
struct caucus_call *extension_call(struct agent *agent, const struct extension *extension,
                                   const struct caucus_function *function, const char *arguments,
                                   extension_done *done, void *context);
/* `done` will not run. The embedder may still answer, at any time. */
void extension_abandon(struct caucus_call *call);
