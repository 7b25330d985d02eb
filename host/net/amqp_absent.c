/* Takes the place of amqp_wire.c in a build without rabbitmq-c. */
#include "core/error.h"
#include "net/amqp_wire.h"

bool amqp_available(struct caucus_error *error)
{
    return fail(error, CAUCUS_INVALID,
                "AMQP_URL is set, but this build has no RabbitMQ support (it needs rabbitmq-c)");
}

struct amqp_wire *amqp_wire_open(const struct amqp_address *, amqp_listener *, void *,
                                 struct caucus_error *error)
{
    amqp_available(error);
    return nullptr;
}

void amqp_wire_close(struct amqp_wire *, bool)
{
}

bool amqp_wire_obey(struct amqp_wire *, enum amqp_order, const struct amqp_note *,
                    struct caucus_error *error)
{
    return amqp_available(error);
}

bool amqp_wire_listen(struct amqp_wire *, int, struct caucus_error *error)
{
    return amqp_available(error);
}
