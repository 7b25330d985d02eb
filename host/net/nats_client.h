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
    struct outage *outage;

    struct nats_link *link; /* nullptr between attempts */
    bool up;
    struct caucus_error trouble;
    size_t max_payload;
    struct redial redial;
    struct timer retry;
    char **peers;      /* the cluster, as the last server knew it; may be nullptr */
    const char *peer;  /* which of those the link is to; nullptr for the configured server */
    unsigned attempts; /* since that one was lost */
    GQueue watchers;

    size_t last_id;            /* of a subscription or a request */
    GHashTable *subscriptions; /* by id */
    unsigned unanswered;       /* of those */
    GQueue draining;           /* of those, in the order in which they will be answered */
    GHashTable *inboxes;       /* by subject */
    struct random_id name;     /* in the subject of each of those */
    bool has_shared_inbox;
    GHashTable *requests; /* by id */
};

/* The server has seen an order that publishes. */
void nats_requests_answer(struct nats *nats, const struct nats_order *order);
/* For when the connection is lost, and when the client is freed. */
void nats_requests_fail(struct nats *nats);
void nats_requests_cancel(struct nats *nats);
