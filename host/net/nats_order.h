/* nats_order.h: something for a NATS server to do, and its spelling. No I/O. */
#pragma once

#include "core/list.h"
#include "net/nats_message.h"

enum nats_action { NATS_PUBLISH, NATS_SUBSCRIBE, NATS_UNSUBSCRIBE };

/* Everything in it has been checked. */
struct nats_order {
    enum nats_action action;
    size_t id; /* of the subscription, or of whoever waits for the server's answer; else 0 */
    const char *const *subjects; /* one command for each; ends in NULL */
    const char *queue;
    struct nats_outgoing message; /* its subject is not used */
    GBytes *shared;               /* optional: holds the message's data, which saves a copy */

    /* Only in a copy. */
    char **own_subjects;
    GList link;
};

/* Appends the command for the first subject, and steps past that. */
void nats_order_write_next(struct nats_order *order, GString *out);

struct nats_order *nats_order_copy(const struct nats_order *order);
void nats_order_free(struct nats_order *copy);
