/* instance.h: an agent that takes prompts, as NATS sees it. It is a part of the agent, so it lasts
 * through reloads. */
#pragma once

#include "fabric/fabric.h"
#include "fabric/profile.h"
#include "fabric/sender.h"

#define PROMPT_HANDLER "on_prompt"
#define QUEUE_GROUP "agents"

/* The protocol's own interval, which callers allow for. */
enum { KEEP_ALIVE_SECONDS = 30 };

struct endpoint_counts {
    json_int_t requests, errors;
    double seconds;
};

struct instance {
    struct agent *agent;
    struct fabric *fabric;
    struct profile profile;
    struct random_id id;
    double started_at;
    struct endpoint_counts prompts, statuses;
    struct nonces nonces;
    struct log_quota warnings;

    GHashTable *replies; /* by id: those that are not over */
    size_t last_reply;
    size_t unread_bytes; /* of prompts that wait for their call to start */
    bool unconfirmed;    /* a stream has ended, and the server may not have seen it all */

    /* Private. */
    struct nats_subscription *door; /* nullptr while it is not advertised */
    GPtrArray *subscriptions;       /* its others */
    bool announced;                 /* on this connection */
    bool denied;                    /* its door, by the server's permissions */
    struct nats_request *confirming;
    struct timer heartbeat;
    struct nats_watcher watcher;
};

/* nullptr if the agent has never had on_prompt. */
struct instance *instance_find(const struct agent *agent);
/* Whether the request's reply subject is one to publish to. Warns if not. */
bool instance_can_answer(struct instance *instance, const struct nats_message *request);
/* The largest prompt that it takes. */
size_t instance_max_payload(const struct instance *instance);

/* What it says of itself; these are in documents.c. The caller owns the result. */
json_t *instance_ping(const struct instance *instance);
json_t *instance_info(const struct instance *instance);
json_t *instance_stats(const struct instance *instance);
json_t *instance_status(const struct instance *instance, double wall);
