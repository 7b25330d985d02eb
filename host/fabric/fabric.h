/* fabric.h: the Synadia Agent Protocol. This is what the agents and callers on one loop share. */
#pragma once

#include "core/capability.h"
#include "fabric/identity.h"
#include "net/nats.h"

/* Where agents take prompts, unless they have a reason to differ. */
#define ADDRESS_PREFIX "agents.prompt."
#define PROTOCOL_VERSION "0.3"
#define ERROR_HEADER "Nats-Service-Error"
#define ERROR_CODE_HEADER "Nats-Service-Error-Code"

extern const struct capability fabric_capability;

enum { PROMPT_ANSWERED, PROMPT_FAILED, PROMPT_REFUSED, PROMPT_OUTCOMES };

struct fabric {
    struct loop *loop;
    struct log *log;
    struct nats *nats;
    struct identity *identity; /* nullptr without credentials; replaced at each reconnect */
    json_int_t records_published, records_dropped;
    /* For the status server. */
    uint64_t prompts[PROMPT_OUTCOMES], open_replies, instances, denied_instances;

    /* Private. */
    const char *creds_file;
    struct nats_watcher watcher;
    bool was_up;
};

/* Borrows its arguments. `creds_file` may be nullptr. */
struct fabric *fabric_new(struct loop *loop, struct log *log, struct nats *nats,
                          const char *creds_file);
void fabric_free(struct fabric *fabric);

/* The worker's, on NATS_URL. nullptr if that is not set. */
struct fabric *fabric_of(struct worker *worker, struct caucus_error *error);
void fabric_describe(struct worker *worker, struct survey *survey);

/* Publishes `document` under the host's signature, if it has an identity. `id` is nullptr, or
 * serves as both nonce and Nats-Msg-Id. */
bool fabric_publish_signed(struct fabric *fabric, const char *subject, const json_t *document,
                           double wall, const char *id);
