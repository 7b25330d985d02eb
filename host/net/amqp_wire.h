/* amqp_wire.h: one connection through rabbitmq-c, from the login to its loss. All of it blocks. */
#pragma once

#include "net/amqp.h"

struct amqp_address {
    char *host, *user, *password, *virtual_host, *ca_file;
    int port;
    bool tls;
};

struct amqp_wire;

/* `listener` runs inside the functions below. nullptr on failure. */
struct amqp_wire *amqp_wire_open(const struct amqp_address *address, amqp_listener *listener,
                                 void *context, struct caucus_error *error);
/* `politely` waits for the broker to confirm that it has had everything. */
void amqp_wire_close(struct amqp_wire *wire, bool politely);

/* After either of these fails, the wire can only be closed. */
bool amqp_wire_obey(struct amqp_wire *wire, enum amqp_order order, const struct amqp_note *note,
                    struct caucus_error *error);
/* Reads all that has arrived, then waits for more, for the next heartbeat, or until the descriptor
 * `doorbell` is readable. */
bool amqp_wire_listen(struct amqp_wire *wire, int doorbell, struct caucus_error *error);
