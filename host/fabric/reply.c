#include "fabric/reply.h"

#include <math.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

#define ACK "{\"type\":\"status\",\"data\":\"ack\"}"
#define LOST_CHUNK "part of the reply may be lost"
#define STOPPED "the agent stopped"
#define RESPONSE_START "{\"type\":\"response\",\"data\":"

enum { LONGEST_FAILURE = 200 };

constexpr double RETRY_SECONDS = 0.25;

struct question {
    struct reply *reply;
    struct nats_subscription *inbox;
    void (*done)(void *context, json_t *answer, const struct caucus_error *error);
    void *context;
    GList link;
};

/* The wire */

static bool put(struct reply *reply, const char *data, size_t length, struct caucus_error *error)
{
    struct nats_outgoing message = {reply->subject, .data = data, .length = length};
    return nats_publish(reply->instance->fabric->nats, &message, error);
}

static bool put_failure(struct nats *nats, const char *subject, enum reply_status status,
                        const char *failure)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    failure += strspn(failure, " "); /* a blank header would make nats.c drop the code too */
    text_append_printable(line, *failure ? failure : "failed");
    if (g_utf8_strlen(line->str, -1) > LONGEST_FAILURE)
        *g_utf8_offset_to_pointer(line->str, LONGEST_FAILURE) = '\0';
    char code[8];
    g_snprintf(code, sizeof code, "%d", status);
    const char *headers[] = {ERROR_CODE_HEADER, code, ERROR_HEADER, line->str, nullptr};
    return nats_publish(nats, &(struct nats_outgoing){subject, .headers = headers}, nullptr);
}

static bool terminate(struct nats *nats, const char *subject, enum reply_status status,
                      const char *failure)
{
    return (status == REPLY_OK || put_failure(nats, subject, status, failure)) &&
           nats_publish(nats, &(struct nats_outgoing){.subject = subject}, nullptr);
}

/* How much of the inside of a JSON string fits in `room`, with no character or escape cut. It is
 * never nothing. */
static size_t fitting_length(const char *text, size_t length, size_t room)
{
    if (length <= room)
        return length;
    for (size_t taken = 0;;) {
        const char *at = text + taken;
        size_t escape = at[1] == 'u' ? strlen("\\u0000") : strlen("\\n");
        size_t step = *at == '\\' ? escape : (size_t)(g_utf8_next_char(at) - at);
        if (taken > 0 && taken + step > room)
            return taken;
        taken += step;
    }
}

static bool put_text(struct reply *reply, const char *quoted, struct caucus_error *error)
{
    size_t most = instance_max_payload(reply->instance), frame = strlen(RESPONSE_START "\"\"}");
    const char *text = quoted + 1;
    g_autoptr(GString) chunk = g_string_sized_new(255);
    for (size_t left = strlen(quoted) - 2, length; left > 0; text += length, left -= length) {
        length = fitting_length(text, left, most - MIN(most, frame));
        g_string_assign(chunk, RESPONSE_START "\"");
        g_string_append(g_string_append_len(chunk, text, (gssize)length), "\"}");
        if (!put(reply, chunk->str, chunk->len, error))
            return false;
    }
    return true;
}

bool reply_send(struct reply *reply, struct content content, struct caucus_error *error)
{
    g_autofree char *files =
        content.attachments
            ? g_strconcat(RESPONSE_START "{\"text\":\"\",\"attachments\":", content.attachments,
                          "}}", nullptr)
            : nullptr;
    if (files && strlen(files) > instance_max_payload(reply->instance))
        return fail(error, CAUCUS_TOO_LARGE, "the attachments take %zu bytes, and %zu would fit",
                    strlen(files), instance_max_payload(reply->instance));
    bool sent =
        put_text(reply, content.text, error) && (!files || put(reply, files, strlen(files), error));
    reply->damaged |= !sent;
    return sent;
}

/* Questions */

void question_cancel(struct question *question)
{
    list_remove(&question->reply->questions, &question->link);
    nats_unsubscribe(question->inbox);
    g_free(question);
}

static void settle(struct question *question, json_t *answer, const struct caucus_error *error)
{
    struct question settled = *question;
    question_cancel(question);
    settled.done(settled.context, answer, error);
}

static void on_answer(void *context, const struct nats_message *message)
{
    struct question *question = context;
    struct reply *reply = question->reply;
    struct caucus_error why;
    json_auto_t *answer = envelope_read(message->data, message->length, &why);
    if (answer) {
        settle(question, answer, nullptr);
        return;
    }
    fail(&why, CAUCUS_BAD_REPLY, "malformed answer: %s", why.message);
    settle(question, nullptr, &why);
    reply_close(reply, REPLY_BAD_REQUEST, why.message);
}

struct question *reply_ask(struct reply *reply, struct content content,
                           void (*done)(void *context, json_t *answer,
                                        const struct caucus_error *error),
                           void *context, struct caucus_error *error)
{
    struct question *question = g_new(struct question, 1);
    *question = (struct question){.reply = reply, .done = done, .context = context};
    question->inbox = nats_inbox(reply->instance->fabric->nats, on_answer, question);
    list_append(&reply->questions, &question->link, question);

    g_autoptr(GString) chunk = g_string_new(nullptr);
    g_string_printf(chunk, "{\"type\":\"query\",\"data\":{\"id\":\"%s\",\"reply_subject\":\"%s\",",
                    random_id().text, nats_subject(question->inbox));
    content_append(chunk, "prompt", content);
    g_string_append(chunk, "}}");
    if (put(reply, chunk->str, chunk->len, error))
        return question;
    question_cancel(question);
    return nullptr;
}

/* Ending */

void reply_mark_read(struct reply *reply)
{
    json_decref(g_steal_pointer(&reply->envelope));
    json_decref(g_steal_pointer(&reply->sender));
    reply->instance->unread_bytes -= reply->unread_bytes;
    reply->unread_bytes = 0;
}

static void free_reply(struct reply *reply)
{
    g_hash_table_remove(reply->instance->replies, GSIZE_TO_POINTER(reply->id));
    timer_stop(reply->instance->fabric->loop, &reply->timer);
    reply_mark_read(reply);
    scope_unref(reply->scope);
    g_free((char *)reply->harness.thread_id);
    g_free(reply->failure);
    g_free(reply->subject);
    g_free(reply);
}

/* The caller waits for the terminator, so one that cannot be sent now is sent later. */
static void try_to_terminate(struct reply *reply)
{
    struct fabric *fabric = reply->instance->fabric;
    reply->terminated = terminate(fabric->nats, reply->subject, reply->status, reply->failure);
    if (reply->terminated) {
        reply->instance->unconfirmed = true;
        timer_stop(fabric->loop, &reply->timer);
        return;
    }
    if (reply->status == REPLY_OK) { /* by then, earlier chunks may have gone with a connection */
        reply->status = REPLY_FAILED;
        reply->failure = g_strdup(LOST_CHUNK);
    }
    timer_start(fabric->loop, &reply->timer, RETRY_SECONDS);
}

static void close_as(struct reply *reply, enum reply_status status, const char *failure,
                     const char *outcome)
{
    struct instance *instance = reply->instance;
    if (reply->closed)
        return;
    reply->closed = true;
    instance->fabric->open_replies--;
    reply->status = status;
    reply->failure = g_strdup(failure);
    instance->prompts.errors += status != REPLY_OK;
    instance->fabric->prompts[status == REPLY_OK ? PROMPT_ANSWERED : PROMPT_FAILED]++;
    instance->prompts.seconds += fmax(clock_wall() - reply->arrived_at, 0);
    for (struct question *question; (question = list_shift(&reply->questions));) {
        struct caucus_error over;
        fail(&over, CAUCUS_CANCELLED, "the reply has ended");
        settle(question, nullptr, &over);
    }
    if (reply->harness.name)
        record_served(instance->fabric, trace_of(reply->scope), reply->harness, clock_wall(),
                      outcome);
    try_to_terminate(reply);
}

void reply_close(struct reply *reply, enum reply_status status, const char *failure)
{
    if (status == REPLY_OK && reply->damaged)
        close_as(reply, REPLY_FAILED, LOST_CHUNK, "error");
    else
        close_as(reply, status, failure, status == REPLY_OK ? "ok" : "error");
}

static void acknowledge(struct reply *reply)
{
    put(reply, ACK, strlen(ACK), nullptr);
    timer_start(reply->instance->fabric->loop, &reply->timer,
                fmin(reply->instance->profile.heartbeat, KEEP_ALIVE_SECONDS));
}

static void on_timer(struct timer *timer)
{
    struct reply *reply = OWNER(timer, struct reply, timer);
    if (!reply->closed) {
        acknowledge(reply);
        return;
    }
    try_to_terminate(reply);
    if (reply->terminated && !reply->running)
        free_reply(reply);
}

/* Why it failed may hold anything, so that goes to the log and not to the caller. */
static void close_failed(struct reply *reply, const struct call_result *result)
{
    if (result->error->code == CAUCUS_CANCELLED) {
        reply_close(reply, REPLY_FAILED, STOPPED);
        return;
    }
    const struct agent *agent = reply->instance->agent;
    agent_log_failure(agent, PROMPT_HANDLER " failed", result);
    bool late = clock_wall() - reply->arrived_at >= agent->worker->config->time_limit;
    close_as(reply, REPLY_FAILED, "the handler failed", late ? "timeout" : "error");
}

static void on_returned(void *context, const struct call_result *result)
{
    struct reply *reply = context;
    if (result->error) {
        close_failed(reply, result);
    } else if (!reply->closed && result->value && !json_is_string(result->value)) {
        struct caucus_error why;
        fail(&why, CAUCUS_SCRIPT, "it must return a string or nothing");
        close_failed(reply, &(struct call_result){.error = &why});
    } else if (!reply->closed && result->value) {
        g_autofree char *text = json_to_text(result->value);
        reply_send(reply, (struct content){.text = text}, nullptr);
    }
    reply_close(reply, REPLY_OK, nullptr);
    reply->running = false;
    if (reply->terminated)
        free_reply(reply);
}

void replies_interrupt(struct instance *instance)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, instance->replies);
    for (void *reply; g_hash_table_iter_next(&all, nullptr, &reply);)
        reply_close(reply, REPLY_FAILED, "the agent lost its connection");
}

void replies_abandon(struct instance *instance)
{
    g_autoptr(GList) replies = g_hash_table_get_values(instance->replies);
    for (GList *each = replies; each; each = each->next)
        free_reply(each->data);
}

struct reply *reply_find(const struct agent *agent, size_t id, struct caucus_error *error)
{
    struct reply *reply = g_hash_table_lookup(instance_find(agent)->replies, GSIZE_TO_POINTER(id));
    if (reply && !reply->closed)
        return reply;
    fail(error, CAUCUS_CANCELLED, "the reply has ended");
    return nullptr;
}

bool reply_bind(struct reply *reply, struct harness harness, struct caucus_error *error)
{
    if (reply->harness.name)
        return fail(error, CAUCUS_DUPLICATE, "the prompt is served by a harness already");
    reply->harness = (struct harness){harness.name, g_strdup(harness.thread_id)};
    record_served(reply->instance->fabric, trace_of(reply->scope), harness, reply->arrived_at,
                  nullptr);
    return true;
}

/* Beginning */

void reply_begin(struct instance *instance, const struct nats_message *request,
                 const struct admission *admission)
{
    struct agent *agent = instance->agent;
    struct reply *reply = g_new(struct reply, 1);
    *reply = (struct reply){.instance = instance,
                            .id = ++instance->last_reply,
                            .envelope = json_incref(admission->envelope),
                            .sender = json_incref(admission->sender),
                            .subject = g_strdup(request->reply),
                            .unread_bytes = request->length,
                            .arrived_at = admission->wall,
                            .timer.fire = on_timer,
                            .running = true};
    g_hash_table_insert(instance->replies, GSIZE_TO_POINTER(reply->id), reply);
    instance->fabric->open_replies++;
    instance->unread_bytes += request->length;
    trace_enter(&reply->scope, &admission->trace);
    acknowledge(reply);

    struct call_request call = {PROMPT_HANDLER, .time_limit = agent->worker->config->time_limit,
                                .wants_value = true, .native = true, .scope = reply->scope};
    call_hurry(script_call(agent->script, &call, on_returned, reply));
}

void reply_too_late(void *nats, const struct nats_message *request)
{
    if (nats_is_inbox(request->reply))
        terminate(nats, request->reply, REPLY_FAILED, STOPPED);
}

void reply_refuse(struct instance *instance, const struct nats_message *request,
                  enum reply_status status, const char *failure)
{
    instance->prompts.errors++;
    instance->fabric->prompts[PROMPT_REFUSED]++;
    terminate(instance->fabric->nats, request->reply, status, failure);
}
