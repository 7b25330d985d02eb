/* redial.h: when to connect again. */
#pragma once

#include "core/backoff.h"
#include "core/clock.h"

/* Starts zeroed. */
struct redial {
    unsigned failures;
    double connected_at; /* 0 while there is no connection */
};

static inline void redial_connected(struct redial *redial)
{
    redial->connected_at = clock_steady();
}

/* The wait after a failed attempt or a lost connection. Only a connection that lasted a second
 * resets it, or a server that accepts and hangs up would be dialled in a tight loop. */
static inline double redial_delay(struct redial *redial)
{
    if (redial->connected_at > 0 && clock_steady() > redial->connected_at + 1)
        redial->failures = 0;
    redial->connected_at = 0;
    return backoff_delay(BACKOFF_NETWORK, ++redial->failures);
}
