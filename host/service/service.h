/* service.h: the voting service, on a host's first worker. Small counts run on the middle worker
 * and large ones on the last, so with three threads neither delays anything else. */
#pragma once

#include <jansson.h>

#include "net/http_server.h"

struct service;

/* Borrowed for the service's life. What is not needed may be left zero. */
struct service_settings {
    const GPtrArray *addresses;       /* of char *; one or more */
    struct http_server_settings http; /* all but its callbacks */
    const char *tokens_file;
    bool no_auth;
    const char *rules_folder;
    const GPtrArray *hook_services; /* of char *: NAME=URL */
    double keep_seconds;            /* of a complete task; 0 for ever */

    /* For an embedder that is the agents' bus. Both run on the first worker. */
    void (*announce)(void *context, const char *const *channels, const char *message);
    void (*hook_failed)(void *context, const char *message);
    void *context;
};

/* Before the host runs. It listens at once, and serves until the host stops. */
struct service *service_new(struct caucus_host *host, const struct service_settings *settings,
                            struct caucus_error *error);
/* Before caucus_free, while the host is not running. Accepts nullptr. */
void service_free(struct service *service);
/* Of the first address. */
const char *service_url(const struct service *service);

/* The rest belongs to the first worker. */

/* Whether the hook `id` can check ballots. */
bool service_has_check(struct service *service, const char *id);

/* Acts as if the task's deadline had come. */
void service_close_task(struct service *service, const char *task_id);

/* Whoever makes a request. */
struct asker {
    /* Runs once, now or later. Takes `body`, which is JSON: {"error": ...} from status 400 up. */
    void (*answer)(void *context, unsigned status, GString *body);
    void *context;
    const char *subject; /* nullptr unless the service has tokens */
    bool brief;          /* it can do without long lists */
};

/* `retry_key` is the optional Idempotency-Key. Answers {"social_task_id": ...}. */
void service_create_task(struct service *service, const json_t *payload, const char *retry_key,
                         struct asker asker);
void service_read_report(struct service *service, const char *task_id, struct asker asker);
