#include "fabric/consultation.h"

#include <math.h>
#include <string.h>

#include "core/bounds.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "fabric/records.h"
#include "fabric/reference.h"

#define NO_ANSWER "\"The caller cannot answer questions. Go on without an answer if you can.\""

enum { CHUNK_BYTES = 64 }; /* what a chunk is taken to cost beyond its data */

struct consultation {
    struct fabric *fabric;
    struct trace trace;
    void (*progress)(void *context);
    void *context;

    struct nats_subscription *inbox; /* nullptr once it has ended */
    struct nats_request *sending;
    struct nats_watcher watcher;
    struct timer timer;
    double timeout, silence, deadline;

    GQueue chunks;
    GString *text;
    json_t *attachments;
    size_t bytes;
    int status;
    struct caucus_error outcome;
};

/* Ending */

static void stop_listening(struct consultation *self)
{
    nats_unsubscribe(g_steal_pointer(&self->inbox));
    nats_cancel(g_steal_pointer(&self->sending));
    nats_unwatch(self->fabric->nats, &self->watcher);
    timer_stop(self->fabric->loop, &self->timer);
}

/* With the outcome as it stands. */
static void end(struct consultation *self)
{
    stop_listening(self);
    self->progress(self->context);
}

static void give_up(struct consultation *self, enum caucus_code code, const char *reason)
{
    fail(&self->outcome, code, "%s", reason);
    end(self);
}

void consultation_cancel(struct consultation *consultation)
{
    if (consultation->inbox)
        give_up(consultation, CAUCUS_CANCELLED, "the stream was closed");
}

void consultation_free(struct consultation *consultation)
{
    if (!consultation)
        return;
    stop_listening(consultation);
    while (consultation->chunks.length)
        json_decref(consultation_take(consultation));
    g_string_free(consultation->text, TRUE);
    json_decref(consultation->attachments);
    g_free(consultation);
}

static void on_timer(struct timer *timer)
{
    struct consultation *self = OWNER(timer, struct consultation, timer);
    if (clock_steady() >= self->deadline)
        fail(&self->outcome, CAUCUS_TIMEOUT, "the reply did not end within %g s", self->timeout);
    else
        fail(&self->outcome, CAUCUS_TIMEOUT, "the agent was silent for %g s", self->silence);
    end(self);
}

static void wait_for_more(struct consultation *self)
{
    timer_start(self->fabric->loop, &self->timer,
                fmin(self->silence, self->deadline - clock_steady()));
}

/* Nothing marks a missing chunk, so a reply that may have a gap must not pass for a whole one. */
static void on_changed(struct nats_watcher *watcher)
{
    struct consultation *self = OWNER(watcher, struct consultation, watcher);
    if (!self->sending && !nats_is_up(self->fabric->nats))
        give_up(self, CAUCUS_UNREACHABLE, "the connection to NATS was lost");
}

static void on_overflow(struct nats_watcher *watcher, size_t)
{
    give_up(OWNER(watcher, struct consultation, watcher), CAUCUS_OVERLOADED,
            "messages from NATS were dropped");
}

/* Receiving */

static void take_error(struct consultation *self, const struct nats_message *message,
                       const char *code)
{
    gint64 status = 500;
    g_ascii_string_to_signed(code, 10, 100, 999, &status, nullptr);
    self->status = (int)status;
    json_auto_t *body = json_parse(message->data, message->length, nullptr);
    const char *words = json_text_at(body, "message");
    if (!words)
        words = nats_header(message, ERROR_HEADER);
    enum caucus_code kind = status < 500 ? CAUCUS_REFUSED : CAUCUS_FAILED;
    fail(&self->outcome, status == 429 ? CAUCUS_OVERLOADED : kind, "the agent answered %d: %s",
         self->status, words ? words : "no reason given");
    end(self);
}

/* nullptr if `text` is no string, or the attachments are malformed. */
static json_t *read_chunk(const char *type, json_t *data, json_t *text)
{
    if (!json_is_string(text) || !attachments_decode(data, nullptr))
        return nullptr;
    json_t *attachments = json_object_get(data, "attachments");
    return json_pack("{ss sO so}", "type", type, "text", text, "attachments",
                     attachments ? json_incref(attachments) : json_array());
}

static void offer(struct consultation *self, json_t *chunk)
{
    g_queue_push_tail(&self->chunks, chunk);
    self->progress(self->context);
}

static void take_response(struct consultation *self, json_t *data)
{
    json_t *text = json_is_object(data) ? json_object_get(data, "text") : data;
    json_t *chunk = read_chunk("response", data, text);
    if (!chunk) {
        give_up(self, CAUCUS_BAD_REPLY, "the agent sent a malformed response");
        return;
    }
    g_string_append_len(self->text, json_string_value(text), (gssize)json_string_length(text));
    json_array_extend(self->attachments, json_object_get(chunk, "attachments"));
    offer(self, chunk);
}

static void take_query(struct consultation *self, json_t *data)
{
    const char *subject = json_text_at(data, "reply_subject");
    json_t *chunk = nats_is_inbox(subject)
                        ? read_chunk("query", data, json_object_get(data, "prompt"))
                        : nullptr;
    if (!chunk) {
        give_up(self, CAUCUS_BAD_REPLY,
                "the agent's question is malformed, or wants its answer outside _INBOX.");
        return;
    }
    json_object_set_new(chunk, "reply_subject", json_string(subject));
    offer(self, chunk);
}

/* What we do not understand is skipped, unless that would leave a gap in the text. Headers on what
 * is no chunk may be an error's: nats.c reads none if one is malformed, or merely blank. */
static void take_chunk(struct consultation *self, const struct nats_message *message)
{
    json_auto_t *chunk = json_parse(message->data, message->length, nullptr);
    const char *type = json_text_at(chunk, "type");
    bool is_query = g_strcmp0(type, "query") == 0;
    bool is_response =
        chunk ? g_strcmp0(type, "response") == 0 : strstr(message->data, "\"response\"") != nullptr;
    if (!type && nats_has_headers(message)) {
        give_up(self, CAUCUS_BAD_REPLY, "the agent sent headers with no readable error code");
        return;
    }
    if (!is_query && !is_response)
        return;
    if ((self->bytes += message->length + CHUNK_BYTES) > MAX_RESPONSE_BYTES)
        give_up(self, CAUCUS_TOO_LARGE, "the reply is larger than 64 MiB");
    else if (is_query)
        take_query(self, json_object_get(chunk, "data"));
    else
        take_response(self, json_object_get(chunk, "data"));
}

static void on_message(void *context, const struct nats_message *message)
{
    struct consultation *self = context;
    const char *code = nats_header(message, ERROR_CODE_HEADER);
    wait_for_more(self);
    if (nats_status(message) == NATS_STATUS_NO_RESPONDERS)
        give_up(self, CAUCUS_NOT_FOUND, "no agent is listening at that address");
    else if (code)
        take_error(self, message, code);
    else if (message->length > 0 || nats_has_headers(message))
        take_chunk(self, message);
    else
        end(self);
}

const struct trace *consultation_trace(const struct consultation *consultation)
{
    return &consultation->trace;
}

const struct caucus_error *consultation_outcome(const struct consultation *consultation)
{
    return consultation->inbox ? nullptr : &consultation->outcome;
}

json_t *consultation_take(struct consultation *consultation)
{
    return g_queue_pop_head(&consultation->chunks);
}

json_t *consultation_reply(const struct consultation *consultation)
{
    const GString *text = consultation->text;
    int status = consultation->status;
    return json_pack("{so sO so ss ss so*}", "text", json_stringn_nocheck(text->str, text->len),
                     "attachments", consultation->attachments, "references",
                     references_find(text->str, text->len), "thread_id",
                     consultation->trace.thread.text, "root_id", consultation->trace.root.text,
                     "status", status ? json_integer(status) : nullptr);
}

/* Sending */

bool consultation_answer(struct consultation *consultation, const char *reply_subject,
                         struct content content, struct caucus_error *error)
{
    if (!nats_is_inbox(reply_subject))
        return fail(error, CAUCUS_INVALID, "that is not a question");
    if (!content.text || g_str_equal(content.text, "\"\"")) /* which would end the stream */
        content.text = NO_ANSWER;
    g_autoptr(GString) envelope = g_string_new("{");
    content_append(envelope, "prompt", content);
    g_string_append_c(envelope, '}');
    struct nats_outgoing message = {reply_subject, .data = envelope->str, .length = envelope->len};
    return nats_publish(consultation->fabric->nats, &message, error);
}

static void on_sent(void *context, const struct nats_message *, const struct caucus_error *error)
{
    struct consultation *self = context;
    self->sending = nullptr;
    if (error && error->code != CAUCUS_MAYBE_CREATED)
        give_up(self, error->code, error->message);
}

static bool check_wishes(const struct fabric *fabric, const struct consultation_request *request,
                         const char *address, struct caucus_error *error)
{
    if (!address || !nats_is_plain_subject(address))
        return fail(error, CAUCUS_INVALID, "the agent has no proper address");
    if (request->content.attachments &&
        json_is_false(json_object_get(request->agent, "attachments_ok")))
        return fail(error, CAUCUS_REFUSED, "%s takes no attachments", address);
    if (!fabric->identity && json_is_true(json_object_get(request->agent, "signature_required")))
        return fail(error, CAUCUS_REFUSED, "%s takes only signed prompts; set NATS_CREDS", address);
    return true;
}

static bool check_size(const json_t *agent, const struct nats_outgoing *message,
                       struct caucus_error *error)
{
    size_t size = nats_outgoing_size(message);
    json_int_t most = json_integer_value(json_object_get(agent, "max_payload"));
    return most <= 0 || size <= (size_t)most ||
           fail(error, CAUCUS_TOO_LARGE, "the prompt has %zu bytes, and %s takes at most %lld",
                size, message->subject, most);
}

static bool send_prompt(struct consultation *self, const struct consultation_request *request,
                        struct caucus_error *error)
{
    struct fabric *fabric = self->fabric;
    const char *address = json_text_at(request->agent, "address");
    if (!check_wishes(fabric, request, address, error))
        return false;
    g_autoptr(GString) envelope = g_string_new("{");
    content_append(envelope, "prompt", request->content);
    g_string_append_printf(envelope, ",\"thread_id\":\"%s\",\"root_id\":\"%s\"}",
                           self->trace.thread.text, self->trace.root.text);
    struct nats_outgoing message = {address, nats_subject(self->inbox), .data = envelope->str,
                                    .length = envelope->len};
    g_autofree char *sender =
        fabric->identity ? identity_sign(fabric->identity, &message, clock_wall(), random_id().text)
                         : nullptr;
    const char *headers[] = {SENDER_HEADER, sender, nullptr};
    message.headers = sender ? headers : nullptr;
    if (!check_size(request->agent, &message, error) ||
        !nats_can_publish(fabric->nats, &message, error))
        return false;
    record_edge(fabric, &self->trace, request->parent, request->tool_call_id);
    self->sending = nats_send(fabric->nats, &message, on_sent, self);
    return true;
}

struct consultation *consultation_start(struct fabric *fabric,
                                        const struct consultation_request *request,
                                        struct caucus_error *error)
{
    struct consultation *self = g_new(struct consultation, 1);
    *self = (struct consultation){.fabric = fabric,
                                  .trace.thread = random_id(),
                                  .progress = request->progress,
                                  .context = request->context,
                                  .watcher = {.changed = on_changed, .overflowed = on_overflow},
                                  .timer.fire = on_timer,
                                  .timeout = request->timeout,
                                  .silence = request->silence,
                                  .deadline = clock_steady() + request->timeout,
                                  .text = g_string_new(nullptr),
                                  .attachments = json_array()};
    self->trace.root = request->parent ? request->parent->root : self->trace.thread;
    self->inbox = nats_inbox(fabric->nats, on_message, self);
    if (!send_prompt(self, request, error)) {
        consultation_free(self);
        return nullptr;
    }
    nats_watch(fabric->nats, &self->watcher);
    wait_for_more(self);
    return self;
}
