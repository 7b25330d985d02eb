/* office.h: what the files of the service share. All of it belongs to the first worker. */
#pragma once

#include "service/describe.h"
#include "service/hooks.h"
#include "service/outbox.h"
#include "service/service.h"
#include "service/tokens.h"

enum http_status {
    STATUS_OK = 200,
    STATUS_CREATED = 201,
    STATUS_REFUSED = 400, /* upstream's answer to nearly everything */
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NO_ROUTE = 404,
    STATUS_TOO_LARGE = 413,
    STATUS_KEY_REUSED = 422,
    STATUS_UNAVAILABLE = 503, /* nothing has changed, and it is worth another try */
};

struct service {
    const struct service_settings *settings;
    struct worker *worker;
    /* Apart, since to collect a large count's garbage stops its loop for long. */
    struct worker *small_counter, *large_counter;
    struct loop *loop;
    struct log *log;
    struct hook_sources hooks;
    struct tokens *tokens; /* nullptr if anyone may do anything */
    struct storage *storage;
    struct outbox *outbox;
    struct bus *redis, *nats;
    struct http_server_settings http;
    GPtrArray *servers;

    GHashTable *tasks;  /* those in memory, by id */
    GQueue idle_tasks;  /* those that nobody holds, least recently used first */
    struct timer sweep; /* of the idle ones */
    struct timer retention;
    GHashTable *alarms; /* by task id */
    GQueue ballots, bus_votes, streams;
    size_t bus_vote_bytes;
    struct log_quota junk, failures;
    struct service_counts counts;

    struct resident resident;
    struct timer drain;
    bool stopping;
};

/* service.c */

/* Takes `body`. */
void asker_answer(const struct asker *asker, enum http_status status, json_t *body);
void asker_refuse(const struct asker *asker, enum http_status status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* The service's own fault. Its cause is in the log. */
void asker_apologise(const struct asker *asker, const struct caucus_error *error);
/* Once the transaction that stored the letter has been committed. */
void service_announce(struct service *service, const struct letter *letter);

/* routes.c */
bool routes_admit(void *service, const struct http_exchange *exchange);
void routes_handle(void *service, struct http_exchange *exchange);

/* creation.c */
void creation_preview(struct service *service, const json_t *payload, struct asker asker);

/* intake.c */
void intake_submit(struct service *service, const json_t *body, struct asker asker);
/* Refuses the votes that are not being written yet. */
void intake_stop(struct service *service);

/* bus_votes.c: the listener for vote.submit, with the service as its context. */
void bus_votes_receive(void *service, const char *channel, const char *data, size_t length);
void bus_votes_dropped(void *service, size_t count, const char *reason);
void bus_votes_stop(struct service *service);

/* reading.c */
void reading_status(struct service *service, const char *task_id, struct asker asker);
void reading_streaming(struct service *service, const char *task_id, struct asker asker);
void reading_bundle(struct service *service, const char *task_id, struct asker asker);

/* query.c */
void query_run(struct service *service, const char *collection, json_t *filter, struct asker asker);

/* retention.c */
void retention_start(struct service *service);

/* live_stream.c */
void live_stream_open(struct service *service, struct http_exchange *exchange);
void live_streams_stop(struct service *service);
