/* Takes the place of amqp_wire.c in a build without rabbitmq-c. */
#include "core/error.h"
#include "net/amqp_wire.h"

bool amqp_available(struct caucus_error *error)
{
    return fail(error, CAUCUS_INVALID,
                "AMQP_URL is set, but this build has no RabbitMQ support (it needs rabbitmq-c)");
}

struct amqp_wire *amqp_wire_open(const struct amqp_address *address, amqp_listener *listener,
                                 void *context, struct caucus_error *error)
{
    (void)address, (void)listener, (void)context;
    amqp_available(error);
    return NULL;
}

void amqp_wire_close(struct amqp_wire *wire, bool politely)
{
    (void)wire, (void)politely;
}

bool amqp_wire_obey(struct amqp_wire *wire, enum amqp_order order, const struct amqp_note *note,
                    struct caucus_error *error)
{
    (void)wire, (void)order, (void)note;
    return amqp_available(error);
}

bool amqp_wire_listen(struct amqp_wire *wire, int doorbell, struct caucus_error *error)
{
    (void)wire, (void)doorbell;
    return amqp_available(error);
}
