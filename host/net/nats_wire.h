/* nats_wire.h: carries orders out on a connection of nats.c's. Every function blocks. */
#pragma once

#include <stdatomic.h>

#include <nats/nats.h>

#include "caucus.h"
#include "net/nats_order.h"

/* Set the first five, and call nats_wire_open. */
struct nats_wire {
    natsConnection *connection;
    const atomic_bool *abandoned; /* nothing more may be sent */
    /* Each subscription's messages go to `receive`, with a route of its own for a context. */
    natsMsgHandler receive;
    void *(*new_route)(struct nats_wire *wire, size_t subscription);
    natsOnCompleteCB free_route;

    GHashTable *subscriptions; /* by id */
    GPtrArray *draining;       /* taken out of those */
};

void nats_wire_open(struct nats_wire *wire);
/* Marks the orders that are refused. Waits for the server only if one of them wants confirming, or
 * this is the `last` batch. Fails only if the connection does. */
natsStatus nats_wire_send(struct nats_wire *wire, GQueue *batch, bool last);
/* The addresses of the other servers of the cluster, for g_strfreev. */
char **nats_wire_peers(const struct nats_wire *wire);
/* Destroys the connection. `error` says what became of it, given the last batch's `status`. */
void nats_wire_close(struct nats_wire *wire, natsStatus status, struct caucus_error *error);
