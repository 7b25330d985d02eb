/* nats_link.h: a connection to one NATS server, from the attempt to its loss. */
#pragma once

#include <jansson.h>

#include "core/config.h"
#include "core/loop.h"
#include "net/nats_outbox.h"
#include "net/tls.h"

struct nats_link;

/* These run on the loop, never from inside a nats_link_ function. Only `down` may close the link,
 * and it must. */
struct nats_listener {
    /* Whom to trust; asked only if the link needs TLS. */
    SSL_CTX *(*tls)(void *context);
    /* The servers of the cluster, as an array of "host:port", or NULL. */
    void (*informed)(void *context, json_t *servers);
    void (*up)(void *context);
    /* The attempt failed, or the connection was lost. CAUCUS_DENIED is a refused login. */
    void (*down)(void *context, const struct caucus_error *error);
    void (*message)(void *context, size_t subscription, const struct nats_message *message);
    /* `id` is that of the order, or 0 if it had none. */
    void (*refused)(void *context, size_t id, const char *action, const char *subject,
                    const char *complaint);
    void (*answered)(void *context, struct nats_receipt receipt);
    void *context;
};

/* Borrows `access` until the link is up. `server` is any of that cluster, and its certificate must
 * be for the host in `access`. */
struct nats_link *nats_link_open(struct loop *loop, struct nats_access access,
                                 const struct url *server, struct nats_listener listener);
/* No callback runs after this. Accepts NULL. */
void nats_link_close(struct nats_link *link);

/* Borrows `order`. Orders are carried out in turn, once the link is up. */
void nats_link_send(struct nats_link *link, const struct nats_order *order);
const struct nats_outbox *nats_link_outbox(const struct nats_link *link);
/* Whether the server has confirmed every order. If not, `answered` is to run. */
bool nats_link_settle(struct nats_link *link);
