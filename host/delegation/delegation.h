/* delegation.h: hands tasks to queues and gathers the replies: over RabbitMQ if AMQP_URL is set,
 * and else between the agents of this process. */
#pragma once

#include "core/capability.h"
#include "core/mail.h"
#include "delegation/envelope.h"

extern const struct capability delegation_capability;

enum { MAX_CONCURRENCY = 1024 };

/* Accepts nullptr. */
bool delegation_is_queue(const char *name);
/* While a version is accepted: its on_task serves `queue`, or with nullptr the agent's own. */
void delegation_serve(struct agent *agent, const char *queue, unsigned concurrency);

enum policy { POLICY_ALL, POLICY_ANY, POLICY_MAJORITY };
/* In that order, then nullptr. */
extern const char *const policy_names[];

struct fan_out_terms {
    enum policy policy;
    double threshold; /* for a majority: the share that the successes must exceed */
    bool partial;     /* once the policy cannot be met, still wait for the rest */
    double timeout;   /* for each sending of a task */
    unsigned retries; /* after a failure */
    unsigned resend;  /* after silence */
    unsigned breaker; /* failures in a row that stop the agent's calls to a queue; 0 for never */
    double cooldown;
    bool impatient; /* fail at once while RabbitMQ is away */
    struct task_labels labels;
    struct cause cause;
};

/* Sets the defaults. */
struct fan_out_terms fan_out_terms();

struct fan_out;

/* Each of `tasks` is a queue's name, which gets `payload`, or {queue, payload}. Copies what it
 * needs. `agent` may be nullptr if there is no breaker. Fails with CAUCUS_INVALID if `tasks` is not
 * such a list, or with CAUCUS_OVERLOADED.
 *
 * `done` runs once, later, and the handle is valid until then. It always gets the outcome, {met,
 * succeeded, replies = [{queue, status, result, message, code}]}, and an error too unless `met`. */
struct fan_out *fan_out_start(struct worker *worker, struct agent *agent, json_t *tasks,
                              json_t *payload, const struct fan_out_terms *terms, mail_answer *done,
                              void *context, struct caucus_error *error);
/* `done` will not run. What was sent is still carried out. */
void fan_out_cancel(struct fan_out *fan_out);
