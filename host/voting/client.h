/* client.h: requests to a voting service, ours or upstream's. */
#pragma once

#include <jansson.h>

#include "net/http.h"

/* Borrows everything. Votes have their own connections, so that polls never hold one up. */
struct client {
    struct loop *loop;
    const struct caucus_config *config;
    struct http_client *votes, *others;
    const char *token; /* optional */
};

/* Upstream has other words for this on each route. */
extern const struct caucus_error no_such_task;

enum route {
    ROUTE_CREATE,
    ROUTE_PARSE,
    ROUTE_VOTE,
    ROUTE_STATUS,
    ROUTE_REPORT,
    ROUTE_BUNDLE,
    ROUTE_QUERY,
};

/* All of it is copied. */
struct question {
    enum route route;
    const char *subject; /* the task's id, or ROUTE_QUERY's collection */
    const char *body;
    const char *idempotency_key; /* optional; lets a creation be repeated */
    bool brief;                  /* lets the service leave out long lists */
};

/* Lasts until the callback returns. */
struct reply {
    int status;   /* 0 if there was no answer */
    json_t *body; /* nullptr if it was not JSON */
    /* nullptr for a success with JSON. CAUCUS_NOT_FOUND if the service does not know the task. */
    const struct caucus_error *error;
    bool outage;     /* no answer, 408, 429 or 5xx: worth another try */
    bool maybe_done; /* after an outage: the service may have acted on the request */
    double retry_after;
};

struct request;

/* One attempt. `done` runs once, later. nullptr if the route's URL is not set. */
struct request *client_send(const struct client *client, const struct question *question,
                            void (*done)(void *context, const struct reply *reply), void *context,
                            struct caucus_error *error);

/* Tries again through outages, for up to `timeout` seconds, but never repeats a creation that may
 * have arrived (CAUCUS_MAYBE_CREATED). `answer` is borrowed, and nullptr with an error. For
 * ROUTE_CREATE it is the id, for ROUTE_STATUS the status, for ROUTE_PARSE the stored forms. */
struct request *
client_ask(const struct client *client, const struct question *question, double timeout,
           void (*done)(void *context, json_t *answer, const struct caucus_error *error),
           void *context, struct caucus_error *error);

/* Before `done` has run. Accepts nullptr. */
void request_cancel(struct request *request);

/* The wait before another attempt, after `failures` in a row of which `reply` was the last. */
double reply_delay(const struct reply *reply, unsigned failures);
