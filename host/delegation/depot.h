/* depot.h: what the files of delegation/ share. */
#pragma once

#include "delegation/delegation.h"
#include "net/amqp.h"
#include "net/outage.h"

extern const struct mail_kind task_mail;

enum { REPLY_CHANNEL = AMQP_FIRST_CHANNEL };

/* A worker's share in delegation. */
struct depot {
    struct worker *worker;
    uint64_t succeeded, failed, late, malformed, abandoned;
    struct log_quota warnings;

    struct amqp *amqp; /* nullptr without AMQP_URL */
    bool up;
    struct outage outage;
    bool impatient; /* its caller gives up at a loss, and says so itself */

    bool reply_queue_ordered;
    char *reply_queue; /* nullptr until the broker has named it */
    GQueue unsent;     /* attempts that wait for that */
    size_t unsent_bytes;
    GHashTable *pending; /* those that were sent, by correlation id */

    GQueue consumers;
    GPtrArray *channels; /* the consumer on each, or nullptr */
};

struct depot *depot_of(struct worker *worker);

/* attempt.c: one sending of a task. It lives inside its owner; set `done` and zero the rest. */
struct attempt {
    void (*done)(struct attempt *attempt, json_t *result, const struct caucus_error *error);
    struct depot *depot;
    struct letter *letter;
    json_t *envelope; /* while it is unsent or pending */
    const struct fan_out_terms *terms;
    GList link;
};

/* `done` runs once, perhaps in here. `terms` must last until then. */
void attempt_start(struct attempt *attempt, struct depot *depot, const char *queue,
                   const json_t *payload, const struct fan_out_terms *terms);
/* Does nothing unless it is under way. */
void attempt_abandon(struct attempt *attempt);
void attempts_hear(struct depot *depot, enum amqp_news news, const struct amqp_note *note);

/* Gives a task, which it takes, to the mailbox `mail.to`. */
bool task_deliver(struct worker *worker, struct mail mail, json_t *envelope,
                  const char *traceparent, struct letter **letter, struct caucus_error *error);

/* consumer.c: takes the tasks of a queue on RabbitMQ to the mailbox named after an agent. */
struct consumer *consumer_new(struct depot *depot, const char *agent, const char *queue,
                              unsigned concurrency);
/* It takes no more, and frees itself once its tasks are answered. Accepts nullptr. */
void consumer_retire(struct consumer *consumer);
bool consumer_is_ready(const struct consumer *consumer);
void consumers_hear(struct depot *depot, enum amqp_news news, const struct amqp_note *note);
void consumers_free(struct depot *depot);

/* breaker.c. Both do nothing if the terms have no breaker. */
bool breaker_allows(struct agent *agent, const char *queue, const struct fan_out_terms *terms,
                    struct caucus_error *error);
void breaker_record(struct agent *agent, const char *queue, const struct fan_out_terms *terms,
                    bool succeeded);
