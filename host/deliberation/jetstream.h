/* jetstream.h: as much of JetStream as a worker needs, over plain NATS requests: the API's replies,
 * acknowledgements, and a durable pull consumer. */
#pragma once

#include <jansson.h>

#include "net/nats.h"

/* The server's `err_code`s, and two outcomes that have none. */
enum jetstream_code {
    JETSTREAM_NO_ANSWER = -1,
    JETSTREAM_OK = 0,
    JETSTREAM_NO_CONSUMER = 10014,
    JETSTREAM_NO_MESSAGE = 10037,
    JETSTREAM_STREAM_EXISTS = 10058,
    JETSTREAM_NO_STREAM = 10059,
};

/* nats_request to "$JS.API." and `subject`. Takes `body`, which may be nullptr. */
struct nats_request *jetstream_ask(struct nats *nats, const char *subject, json_t *body,
                                   nats_done *done, void *context);
/* Reads what such a request ended with. Fills `why` unless it is JETSTREAM_OK. Sets `*document`, if
 * asked for, to the reply, which the caller owns, or to nullptr. */
int jetstream_read(const struct nats_message *reply, const struct caucus_error *error,
                   json_t **document, struct caucus_error *why);

#define JETSTREAM_ACK "+ACK"
#define JETSTREAM_NAK "-NAK"
#define JETSTREAM_IN_PROGRESS "+WPI"

/* Sends one of those. If it is lost, the message is delivered again. */
void jetstream_acknowledge(struct nats *nats, const char *reply, const char *word);

/* What the server says of a message, in the subject for its acknowledgement. */
struct receipt {
    uint64_t sequence; /* in the stream */
    double stored_at;  /* by the server's wall clock */
};

/* False if `reply`, which may be nullptr, is no such subject. */
bool receipt_parse(const char *reply, struct receipt *receipt);

/* Finds a durable consumer or creates it, and pulls from it. It does so again after any outage, and
 * waits for a stream that is missing. Lives inside its owner. Set the fields down to `changed`,
 * which are borrowed, and zero the rest. */
struct puller {
    struct nats *nats;
    struct loop *loop;
    const char *stream, *name, *filter;
    const char *deliver_policy; /* for a consumer that it creates */
    /* How many more messages the owner can take. */
    unsigned (*room)(struct puller *puller);
    void (*receive)(struct puller *puller, const struct nats_message *message,
                    struct receipt receipt);
    /* It has become ready, or has a new problem. */
    void (*changed)(struct puller *puller);

    bool ready;
    char *problem;   /* with JetStream, as opposed to the connection; or nullptr */
    double ack_wait; /* the consumer's, in seconds, once it has been ready */

    /* Private. */
    struct nats_watcher watcher;
    struct nats_request *request;
    struct nats_subscription *inbox;
    unsigned awaited, failures;
    struct timer retry;
    double clock_offset, clock_trusted_until; /* the server's clock less loop_steady; by that */
};

/* Both ignore a repeat. */
void puller_start(struct puller *puller);
void puller_stop(struct puller *puller);
/* Call when there is more room. */
void puller_pull(struct puller *puller);

/* The server's wall clock, which this machine's need not agree with. It errs only on the early
 * side. NAN if it has not been read lately. */
double puller_server_time(const struct puller *puller);
/* To read it: ask just after a delivery, and pass on the reply, which may be nullptr. */
struct nats_request *puller_ask_about_consumer(struct puller *puller, nats_done *done,
                                               void *context);
void puller_read_clock(struct puller *puller, const struct nats_message *reply);
