/* nats_link.h: a connection to NATS from the first attempt to its loss. nats.c blocks, so each link
 * has a thread that makes every call to it. */
#pragma once

#include "core/config.h"
#include "core/loop.h"
#include "net/nats_message.h"
#include "net/nats_order.h"

struct nats_link;

/* These run on the loop, never from inside a nats_link_ function. Only `down` may close the link,
 * and it must. */
struct nats_listener {
    void (*up)(void *context, size_t max_payload);
    /* The attempt failed, or the connection was lost. CAUCUS_DENIED is a refused login. `peers`
     * is borrowed: the addresses of the rest of the cluster, or nullptr if it never was up. */
    void (*down)(void *context, const struct caucus_error *error, char **peers);
    /* The server has seen an order that wanted confirming, or has refused one. Borrowed. */
    void (*answered)(void *context, const struct nats_order *order);
    void (*message)(void *context, size_t subscription, const struct nats_message *message);
    /* The loop was too far behind to take this many messages. */
    void (*overflowed)(void *context, size_t count);
    void *context;
};

/* Copies its arguments. `peer` is dialled in place of the URL. It and `ca_file` may be nullptr. */
struct nats_link *nats_link_open(struct loop *loop, struct nats_access access, const char *peer,
                                 const char *ca_file, struct nats_listener listener);
/* No callback runs after this. Waits up to `patience` seconds for the thread to carry out the last
 * orders, which a silent server can hold up; after that the thread is left to end, and to free the
 * link, by itself. */
void nats_link_close(struct nats_link *link, double patience);

/* Takes `order`. Orders are carried out in turn, once the link is up. */
void nats_link_send(struct nats_link *link, struct nats_order *order);
/* Whether so much is waiting that nothing more should be published. */
bool nats_link_is_full(const struct nats_link *link);
