/* nats_client.h: between nats.c, which keeps the connection and its subscriptions, and
 * nats_request.c, which sends. */
#pragma once

#include "net/nats.h"
#include "net/nats_link.h"
#include "net/redial.h"

struct nats {
    struct loop *loop;
    struct nats_access access;
    const char *ca_file;
    struct outage *outage; /* NULL once the client is freed, while it says goodbye */
    SSL_CTX *tls;          /* NULL until needed */
    json_t *servers;       /* of the cluster, as "host:port" */
    size_t attempts;

    struct nats_link *link; /* NULL between attempts */
    bool up;
    struct caucus_error trouble;
    size_t max_payload; /* of the last connection */
    struct redial redial;
    struct timer retry;
    GQueue watchers;

    size_t last_id;            /* of a subscription or a request */
    GHashTable *subscriptions; /* by id */
    unsigned unanswered;       /* of those, on this connection */
    GHashTable *inboxes;       /* by subject */
    struct random_id name;     /* in the subject of each of those */
    bool has_shared_inbox;
    GHashTable *requests; /* by id */
};

/* The server has seen all that request `id` publishes, or `error` says why not. */
void nats_requests_answer(struct nats *nats, size_t id, const struct caucus_error *error);
/* For when the connection is lost, and when the client is freed. */
void nats_requests_fail(struct nats *nats);
void nats_requests_cancel(struct nats *nats);
