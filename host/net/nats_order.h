/* nats_order.h: something for a NATS connection to do, and how it went. */
#pragma once

#include "core/list.h"

enum nats_verb { NATS_VERB_SUBSCRIBE, NATS_VERB_UNSUBSCRIBE, NATS_VERB_DRAIN, NATS_VERB_PUBLISH };

/* One block holds it and all that it points to, except `shared` and `refusal`. */
struct nats_order {
    enum nats_verb verb;
    size_t id;                   /* of the subscription, or of whoever waits */
    bool confirm;                /* it is answered even if all goes well */
    const char *const *subjects; /* checked; ends in nullptr */
    const char *queue, *reply;
    const char *const *headers;
    const void *data;
    size_t length;
    GBytes *shared;              /* optional, and in place of a copy of the data */
    char *refusal;               /* nullptr unless it failed, or may have */
    const char *refused_subject; /* one of `subjects`, if it is certain */
    GList link;
};

/* A lasting copy of `draft`. */
struct nats_order *nats_order_new(const struct nats_order *draft);
/* The first refusal stands. */
void nats_order_refuse(struct nats_order *order, const char *subject, const char *refusal);
void nats_order_free(struct nats_order *order);

void nats_orders_move(GQueue *from, GQueue *to);
void nats_orders_clear(GQueue *orders);
/* Refuses the orders that the server's last `complaint` names. nats.c keeps no earlier ones, so
 * whatever was published before those is in doubt, and is refused too if it wants confirming.
 * Returns whether it named a subscription that was not refused already. */
bool nats_orders_blame(GQueue *orders, const char *complaint);
