/* tour.h: carries one survey from worker to worker by posts, so that it needs no lock. On each it
 * looks at agents for a fraction of a millisecond at a time, and lets the loop turn in between. */
#pragma once

#include "core/host.h"
#include "status/roster.h"

struct tour {
    struct caucus_host *host;
    struct survey survey; /* unless it wants work, no agent is visited */
    struct roster roster;
    /* Runs once, on the first worker: perhaps as late as caucus_free, and then with `cut_short`. */
    void (*done)(struct tour *tour);

    bool cut_short; /* the host is stopping */
    unsigned place; /* private: which worker */
};

/* One at a time for a host, since a worker has one bookmark. */
void tour_begin(struct tour *tour);
