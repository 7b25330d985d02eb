/* consultation.h: one prompt to another agent, and the stream of its reply. */
#pragma once

#include "fabric/envelope.h"
#include "fabric/fabric.h"
#include "fabric/trace.h"

enum { REPLY_SECONDS = 600, SILENCE_SECONDS = 60 };

/* All borrowed. */
struct consultation_request {
    const json_t *agent; /* as discovery gives it; only `address` is required */
    struct content content;
    const struct trace *parent; /* nullptr for a new root */
    const char *tool_call_id;   /* may be nullptr */
    double timeout, silence;    /* for the whole reply, and between two messages */
    /* There is a chunk to take, or it has ended. It must not free the consultation. */
    void (*progress)(void *context);
    void *context;
};

struct consultation;

/* nullptr if the agent would not take the prompt, or NATS is away. Nothing has then been sent. */
struct consultation *consultation_start(struct fabric *fabric,
                                        const struct consultation_request *request,
                                        struct caucus_error *error);
/* Stops listening; the agent never learns of it. Does nothing if it has ended. */
void consultation_cancel(struct consultation *consultation);
/* Accepts nullptr. */
void consultation_free(struct consultation *consultation);

const struct trace *consultation_trace(const struct consultation *consultation);
/* nullptr until it has ended; then CAUCUS_OK if it ended well. Chunks may be left to take. */
const struct caucus_error *consultation_outcome(const struct consultation *consultation);
/* The oldest chunk, or nullptr: {type, text, attachments}, where `type` is "response" or "query".
 * The caller owns it. A query has a `reply_subject` to answer at. */
json_t *consultation_take(struct consultation *consultation);
/* With no `content.text`, the answer is that there is none. */
bool consultation_answer(struct consultation *consultation, const char *reply_subject,
                         struct content content, struct caucus_error *error);
/* All that has arrived: {text, attachments, references, thread_id, root_id}, with `status` if the
 * agent sent an error. The caller owns it. */
json_t *consultation_reply(const struct consultation *consultation);
