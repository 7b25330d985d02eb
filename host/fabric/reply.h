/* reply.h: one prompt at an agent, from its arrival to the end of its stream. */
#pragma once

#include "fabric/envelope.h"
#include "fabric/instance.h"
#include "fabric/records.h"

enum reply_status {
    REPLY_OK = 0,
    REPLY_BAD_REQUEST = 400,
    REPLY_UNAUTHORIZED = 401,
    REPLY_FORBIDDEN = 403,
    REPLY_NOT_FOUND = 404,
    REPLY_CONFLICT = 409,
    REPLY_BUSY = 429,
    REPLY_FAILED = 500,
};

/* It is the context of its call of on_prompt, and lasts at least as long. */
struct reply {
    struct instance *instance;
    size_t id;
    json_t *envelope, *sender; /* until reply_mark_read; `sender` is nullptr if absent */

    /* Private. */
    char *subject;
    size_t unread_bytes;
    double arrived_at;
    struct scope *scope;
    struct harness harness; /* owns its `thread_id` */
    GQueue questions;
    struct timer timer; /* the next keep-alive, or the next try at ending the stream */
    bool running;       /* the handler */
    bool damaged;       /* a chunk may have been lost */
    bool closed;        /* to more chunks */
    bool terminated;
    enum reply_status status;
    char *failure;
};

/* What was learnt of a prompt at the door. */
struct admission {
    double wall;
    json_t *envelope, *sender;
    struct trace trace;
};

/* The two ways to answer a request. The first calls on_prompt, and borrows `admission`. */
void reply_begin(struct instance *instance, const struct nats_message *request,
                 const struct admission *admission);
void reply_refuse(struct instance *instance, const struct nats_message *request,
                  enum reply_status status, const char *failure);
/* For a prompt that was on its way when its agent left the address. */
void reply_too_late(void *nats, const struct nats_message *request);
/* The connection was lost, so no open stream can end well. */
void replies_interrupt(struct instance *instance);
/* Once the agent's calls have ended. */
void replies_abandon(struct instance *instance);

void reply_mark_read(struct reply *reply);
/* nullptr, with CAUCUS_CANCELLED, once nothing more can be said in it. */
struct reply *reply_find(const struct agent *agent, size_t id, struct caucus_error *error);

/* Text of any length goes as several chunks, but the attachments must fit in one. */
bool reply_send(struct reply *reply, struct content content, struct caucus_error *error);
/* Ends the stream, if it has not ended. With a `status` other than REPLY_OK, the caller gets
 * `failure` too. */
void reply_close(struct reply *reply, enum reply_status status, const char *failure);
/* Publishes the first served record, and the second when the stream ends. Fails if it has a
 * harness already. */
bool reply_bind(struct reply *reply, struct harness harness, struct caucus_error *error);

/* `done` runs once, later, with the answer's envelope or an error. nullptr if it cannot ask. */
struct question *reply_ask(struct reply *reply, struct content content,
                           void (*done)(void *context, json_t *answer,
                                        const struct caucus_error *error),
                           void *context, struct caucus_error *error);
/* `done` does not run. */
void question_cancel(struct question *question);
