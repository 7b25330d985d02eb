/* amqp.h: a connection to RabbitMQ that reconnects for ever. rabbitmq-c blocks, so a thread makes
 * every call to it, and trades notes with the loop. That thread also keeps up the heartbeats,
 * whatever the loop is doing. Messages go through the default exchange. */
#pragma once

#include <stdint.h>

#include "core/loop.h"
#include "core/url.h"

enum {
    AMQP_MOST_NAME_BYTES = 255, /* of a queue, or a correlation id */
    AMQP_FIRST_CHANNEL = 3,     /* those below are the connection's own */
};

/* What the loop asks for. One for a channel that has closed, or a connection that has gone, is
 * dropped. Each names the fields of the note that it reads. */
enum amqp_order {
    ORDER_PUBLISH, /* the message; with a `reply_to`, it is returned if the queue is missing */
    ORDER_CONSUME, /* channel, queue, count (at once); with no queue, a private one with no acks */
    ORDER_ACK,     /* channel, tag */
    ORDER_REQUEUE, /* the message, channel, tag: acks once the broker has a copy safe */
    ORDER_CANCEL,  /* channel: stops its deliveries */
    ORDER_CLOSE,   /* channel: what it has not acked goes back to the queue */
};

enum amqp_news {
    NEWS_UP,        /* nothing is left of an earlier connection */
    NEWS_DOWN,      /* error; CAUCUS_DENIED is a refused login */
    NEWS_ALARM,     /* error, while the broker takes in nothing; none once it does again */
    NEWS_CONSUMING, /* channel, queue */
    NEWS_CLOSED,    /* channel, which is free again; error, unless it was asked for */
    NEWS_DELIVERY,  /* the message, channel, tag, redelivered */
    NEWS_RETURNED,  /* the message */
};

struct amqp_note {
    unsigned channel;
    uint64_t tag;
    unsigned count; /* in a message, the deliveries before this copy's, which a header carries */
    bool redelivered;
    const struct caucus_error *error;

    const char *queue, *correlation_id, *reply_to, *traceparent; /* the last three may be nullptr */
    const char *body; /* nullptr in news of one over MAX_MESSAGE_BYTES */
    size_t length;
};

struct amqp;

/* Runs on the loop, never from inside an amqp_ function, and must not free the connection. */
typedef void amqp_listener(void *context, enum amqp_news news, const struct amqp_note *note);

/* False in a build without rabbitmq-c, where no connection can come up. */
bool amqp_available(struct caucus_error *error);

/* Copies its arguments. `ca_file` may be nullptr. */
struct amqp *amqp_new(struct loop *loop, const struct url *url, const char *ca_file,
                      amqp_listener *listener, void *context);
/* Gives the last orders a second to leave. No callback runs. */
void amqp_free(struct amqp *amqp);

/* Copies `note`. Orders are carried out in turn. */
void amqp_order(struct amqp *amqp, enum amqp_order order, const struct amqp_note *note);
/* The bytes of the orders that wait for the thread. */
size_t amqp_backlog(struct amqp *amqp);
