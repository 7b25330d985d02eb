/* deliberator.h: a script that a command calls by itself, with no orchestrator. */
#pragma once

#include "core/agent.h"

/* Loads and starts it as a bare agent, which the host owns. nullptr if it does not load, or has
 * neither propose nor evaluate. Before the host runs. */
struct agent *deliberator_load(struct caucus_host *host, const char *path, const char *id,
                               struct caucus_error *error);
