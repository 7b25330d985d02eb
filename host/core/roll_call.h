/* roll_call.h: finds out when every worker has done what it has been asked so far. */
#pragma once

#include "core/host.h"

/* On the first worker. `done` runs there once no roll call is open: each worker
 * has run the posts that it had, the jobs that those queued, and its bulk jobs. It may not run
 * during a stop. */
void roll_call(struct caucus_host *host, void (*done)(struct caucus_host *host));
