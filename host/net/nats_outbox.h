/* nats_outbox.h: orders on their way to a NATS server. No I/O.
 *
 * The server answers nothing but a PING, and does that in order. So a PING after an order confirms
 * it, and one before it shows whose any complaint is. PINGs also say how much is still on its way:
 * past a few MiB of that, orders wait unspelt, so a message for many subjects is held only once. */
#pragma once

#include "net/nats_order.h"

/* Starts zeroed. */
struct nats_outbox {
    GString *output;    /* to be written, by whoever takes it; NULL if there is nothing */
    size_t max_payload; /* orders wait until this is set */

    /* Private. */
    GQueue waiting, pings;
    size_t waiting_bytes, unanswered_bytes;
    size_t unpinged_bytes, unpinged_id; /* since the last PING */
};

/* What one PING stands for. */
struct nats_receipt {
    size_t id;      /* of the order before it, or 0 */
    bool complete;  /* that order ends here */
    bool too_large; /* so it was not sent */
    size_t bytes;
};

/* The output, for a command that need not wait its turn. */
GString *nats_outbox_output(struct nats_outbox *outbox);
/* Borrows `order`. */
void nats_outbox_add(struct nats_outbox *outbox, const struct nats_order *order);
void nats_outbox_ping(struct nats_outbox *outbox);
/* For a PONG, which makes room for waiting orders. */
struct nats_receipt nats_outbox_pong(struct nats_outbox *outbox);
/* The id of the order that a complaint would now be about, or 0. */
size_t nats_outbox_suspect(const struct nats_outbox *outbox);

/* Whether so much is waiting that nothing more should be published. */
bool nats_outbox_is_full(const struct nats_outbox *outbox);
/* Whether the server has confirmed everything. If not, a PONG is to come. */
bool nats_outbox_settle(struct nats_outbox *outbox);
void nats_outbox_clear(struct nats_outbox *outbox);
