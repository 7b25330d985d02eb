/* http.h: HTTP and HTTPS requests on a loop, over libcurl. Never blocks, retries or redirects. */
#pragma once

#include "core/config.h"
#include "core/loop.h"

/* A client keeps connections alive, and queues requests first come, first served per server, so one
 * slow server delays no other. Traffic that must not queue behind other traffic gets its own
 * client. It costs nothing until its first request. */
struct http_client;
struct http_transfer;

/* Borrows `config`, for its proxy and CA file. */
struct http_client *http_client_new(struct loop *loop, const struct caucus_config *config);
/* Cancels whatever is left. Accepts nullptr. Not from inside one of its callbacks. */
void http_client_free(struct http_client *client);
/* The same two, shaped for the part_type of a worker. Each such type has a client of its own. */
void *http_part_new(void *worker);
void http_part_free(void *client);

/* Everything is copied by http_send. */
struct http_request {
    const char *method;         /* nullptr means GET */
    const struct url *server;   /* optional; its credentials go as basic authentication */
    const char *url;            /* whole; or with `server`, an escaped path such as "/a/b" */
    const char *token;          /* optional; goes as a bearer token, in place of credentials */
    const char *const *headers; /* optional: name, value, name, value, ..., nullptr */
    const char *body;           /* optional; application/json unless a header says otherwise */
    size_t body_length;
    double timeout;        /* seconds */
    bool timeout_in_queue; /* the timeout runs from http_send, not from leaving the queue */
    bool fresh_connection; /* so that an idle one, closed just now, cannot cause doubt */
    size_t response_limit; /* 0 means MAX_RESPONSE_BYTES */
};

/* Lasts until the callback returns. Any status, 500 too, counts as an answer. */
struct http_response {
    const struct caucus_error *error; /* nullptr if there was an answer; never holds credentials */
    bool maybe_sent; /* with an error: the server may have the request. A request other than GET or
                        HEAD is never silently sent twice. */
    int status;
    const char *body; /* followed by a NUL */
    size_t body_length;
    struct http_transfer *transfer; /* for the functions below */
};

typedef void http_observer(void *context, int status, const char *data, size_t length);

/* `done` runs exactly once, later, unless cancelled; a malformed request fails through it with
 * CAUCUS_INVALID. It may send and cancel. The handle is valid until then. */
struct http_transfer *http_send(struct http_client *client, const struct http_request *request,
                                void (*done)(void *context, const struct http_response *response),
                                void *context);
/* Straight after http_send: shows `observe`, with the same context, each piece of the body as it
 * comes. That runs inside libcurl, so it must neither send nor cancel. */
void http_observe(struct http_transfer *transfer, http_observer *observe);
/* Accepts nullptr. */
void http_cancel(struct http_transfer *transfer);

/* The seconds that Retry-After asks for, as a number or a date; 0 if it is absent. */
double http_retry_after(const struct http_response *response);
void http_each_header(const struct http_response *response,
                      void (*visit)(void *context, const char *name, const char *value),
                      void *context);
