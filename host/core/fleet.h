/* fleet.h: keeps a host's agents in step with a Lua file that lists them. */
#pragma once

#include "caucus.h"

struct fleet;

/* Before the host runs. Adds every agent, or fails naming the entry. */
struct fleet *fleet_new(struct caucus_host *host, const char *path, struct caucus_error *error);
/* On the first worker: if the file has changed, applies all of it, or logs why not. */
void fleet_review(struct fleet *fleet);
/* Leaves the agents as they are. */
void fleet_free(void *fleet);
