/* agent_spec.h: what an agent is made from. */
#pragma once

#include <jansson.h>

#include "core/program.h"

/* It borrows its fields, unless it came from agent_spec_copy. */
struct agent_spec {
    const char *id;
    struct program *program;
    json_t *settings;  /* optional */
    const char *token; /* optional */
    /* A bare agent is only a script for its creator to call: it claims no id, is in no worker's
     * table, and is unknown to the capabilities. */
    bool bare;
    const char *const *handlers; /* optional, in place of the host's; outlives the agent */
    struct fleet_inputs *inputs; /* only to run a fleet file: notes what it reads; likewise */
};

/* The copy shares only the program and the handlers, so it can go to another thread. */
struct agent_spec *agent_spec_copy(const struct agent_spec *spec);
void agent_spec_free(void *copy);

/* A table of specs by id. It owns them. */
GHashTable *agent_specs_new();
/* Returns the copy that it puts there, in place of any of that id. */
struct agent_spec *agent_specs_put(GHashTable *specs, const struct agent_spec *spec);
