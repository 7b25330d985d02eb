/* fleet.h: keeps a host's agents in step with a Lua file that lists them. */
#pragma once

#include "caucus.h"

struct fleet;

/* Before the host runs. Adds every agent, or fails naming the entry. */
struct fleet *fleet_new(struct caucus_host *host, const char *path, struct caucus_error *error);
/* On the first worker, after any program has changed: reads the file again if need be. */
void fleet_review(struct fleet *fleet);
/* Takes one step with what was read, and returns whether there was one to take. The last applies
 * all of it, or logs why not. */
bool fleet_proceed(struct fleet *fleet);
/* Leaves the agents as they are. */
void fleet_free(void *fleet);
