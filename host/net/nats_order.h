/* nats_order.h: something for a NATS connection to do, and how it went. */
#pragma once

#include "core/list.h"

enum nats_verb { NATS_VERB_SUBSCRIBE, NATS_VERB_UNSUBSCRIBE, NATS_VERB_PUBLISH };

struct nats_order {
    enum nats_verb verb;
    size_t id;    /* of the subscription, or of whoever waits */
    bool confirm; /* it is answered even if all goes well */
    char **subjects;
    char *queue;
    char *reply, **headers;
    GBytes *message;
    char *refusal;               /* NULL unless it failed, or may have */
    const char *refused_subject; /* one of `subjects`, if it is certain */
    GList link;
};

/* Copies `subjects`, which are checked and end in NULL. Takes `message`, which may be NULL. The
 * order owns whatever else is put in it. */
struct nats_order *nats_order_new(enum nats_verb verb, const char *const *subjects,
                                  GBytes *message);
/* The first refusal stands. */
void nats_order_refuse(struct nats_order *order, const char *subject, const char *refusal);
void nats_order_free(struct nats_order *order);

void nats_orders_move(GQueue *from, GQueue *to);
void nats_orders_clear(GQueue *orders);
/* Refuses the orders that the server's last `complaint` names. nats.c keeps no earlier ones, so
 * whatever was published before those is in doubt, and is refused too if it wants confirming.
 * Returns whether it named a subscription that was not refused already. */
bool nats_orders_blame(GQueue *orders, const char *complaint);
