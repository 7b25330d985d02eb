/* turnstile.h: lets only so many of one agent's operations run at once, and the rest wait in order,
 * so that its flood cannot take what all the agents share. */
#pragma once

#include "core/agent.h"

struct turnstile;

/* Lives inside its operation. Set `start` and zero the rest. */
struct ticket {
    void (*start)(struct ticket *ticket);
    struct turnstile *turnstile; /* nullptr once it has left */
    GList link;
};

/* A module gives these to a part type of its own, and so has one turnstile for each agent. */
void *turnstile_new(void *agent);
void turnstile_free(void *turnstile);

/* `start` runs now, or once enough others have left. */
void turnstile_enter(struct turnstile *turnstile, struct ticket *ticket);
/* Whether it has started or still waits. */
void turnstile_leave(struct ticket *ticket);
