/* The caller's side of one task: to a mailbox, or to RabbitMQ and back by the reply queue. */
#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "delegation/depot.h"

/* Room for the fields of an envelope other than its content. */
enum { LABEL_BYTES = 256 };

bool task_deliver(struct worker *worker, struct mail mail, json_t *envelope,
                  const char *traceparent, struct letter **letter, struct caucus_error *error)
{
    json_t *payload = envelope_payload(envelope, error);
    if (!payload) {
        json_decref(envelope);
        return false;
    }
    if (traceparent)
        json_object_set_new(envelope, "traceparent", json_lossy_string(traceparent));
    mail.kind = &task_mail;
    mail.arguments[0] = payload;
    mail.arguments[1] = envelope;
    return mail_send(worker, &mail, letter, error);
}

static const char *id_of(const struct attempt *attempt)
{
    return json_text_at(attempt->envelope, "correlation_id");
}

static size_t size_of(const json_t *envelope)
{
    return json_string_length(json_object_get(envelope, "content")) + LABEL_BYTES;
}

static void leave_unsent(struct attempt *attempt)
{
    if (list_linked(&attempt->link))
        attempt->depot->unsent_bytes -= size_of(attempt->envelope);
    list_remove(&attempt->depot->unsent, &attempt->link);
}

void attempt_abandon(struct attempt *attempt)
{
    mail_abandon(g_steal_pointer(&attempt->letter));
    if (!attempt->envelope)
        return;
    leave_unsent(attempt);
    g_hash_table_remove(attempt->depot->pending, id_of(attempt));
    json_decref(g_steal_pointer(&attempt->envelope));
}

static void conclude(void *context, json_t *result, const struct caucus_error *error)
{
    struct attempt *attempt = context;
    attempt->letter = nullptr;
    attempt_abandon(attempt);
    attempt->done(attempt, result, error);
}

/* Over RabbitMQ */

static void publish(struct attempt *attempt)
{
    struct depot *depot = attempt->depot;
    json_object_set_new(attempt->envelope, "reply_to", json_lossy_string(depot->reply_queue));
    g_autofree char *body = json_to_text(attempt->envelope);
    struct amqp_note note = {.queue = json_text_at(attempt->envelope, "agent"),
                             .correlation_id = id_of(attempt),
                             .reply_to = depot->reply_queue,
                             .traceparent = attempt->terms->labels.traceparent,
                             .body = body,
                             .length = strlen(body)};
    if (note.length > MAX_MESSAGE_BYTES) { /* escapes have made it so */
        struct caucus_error error;
        fail_as_oversized(&error, "task");
        conclude(attempt, nullptr, &error);
        return;
    }
    leave_unsent(attempt);
    g_hash_table_insert(depot->pending, (char *)note.correlation_id, attempt);
    amqp_order(depot->amqp, ORDER_PUBLISH, &note);
}

static void send_unsent(struct depot *depot)
{
    if (depot->up && depot->unsent.head && !depot->reply_queue_ordered) {
        depot->reply_queue_ordered = true;
        amqp_order(depot->amqp, ORDER_CONSUME, &(struct amqp_note){.channel = REPLY_CHANNEL});
    }
    while (depot->reply_queue && depot->unsent.head)
        publish(depot->unsent.head->data);
}

/* An attempt that is not yet sent waits for a broker that is merely away. */
static void lose_reply_queue(struct depot *depot, const struct caucus_error *cause)
{
    depot->reply_queue_ordered = false;
    g_clear_pointer(&depot->reply_queue, g_free);
    struct caucus_error error;
    fail(&error, CAUCUS_UNREACHABLE,
         "the reply was lost with RabbitMQ, and the task may still run: %s", cause->message);
    g_autoptr(GList) pending = g_hash_table_get_values(depot->pending);
    for (GList *each = pending; each; each = each->next)
        conclude(each->data, nullptr, &error);

    fail(&error, cause->code, "RabbitMQ at %s is unavailable: %s", depot->outage.url->text,
         cause->message);
    LIST_EACH(link, &depot->unsent) {
        struct attempt *attempt = link->data;
        if (cause->code != CAUCUS_UNREACHABLE || depot->impatient)
            conclude(attempt, nullptr, &error);
    }
}

static void take_reply(struct depot *depot, enum amqp_news news, const struct amqp_note *note)
{
    struct attempt *attempt =
        note->correlation_id ? g_hash_table_lookup(depot->pending, note->correlation_id) : nullptr;
    if (!attempt) {
        depot->late++;
        return;
    }
    struct caucus_error error;
    json_auto_t *result = nullptr;
    if (news == NEWS_RETURNED)
        fail(&error, CAUCUS_NOT_FOUND, "there is no queue called '%s'",
             json_text_at(attempt->envelope, "agent"));
    else if (!note->body)
        fail_as_oversized(&error, "result");
    else
        result = reply_read(note->body, note->length, &error);
    conclude(attempt, result, result ? nullptr : &error);
}

void attempts_hear(struct depot *depot, enum amqp_news news, const struct amqp_note *note)
{
    switch (news) {
    case NEWS_UP:
    case NEWS_ALARM: break;
    case NEWS_CONSUMING: depot->reply_queue = g_strdup(note->queue); break;
    case NEWS_DOWN:
    case NEWS_CLOSED: lose_reply_queue(depot, note->error); break;
    case NEWS_DELIVERY:
    case NEWS_RETURNED: take_reply(depot, news, note); break;
    }
    send_unsent(depot);
}

static bool has_room(const struct depot *depot, size_t size, struct caucus_error *error)
{
    if (size > MAX_MESSAGE_BYTES)
        return fail_as_oversized(error, "task");
    size_t room = (size_t)depot->worker->config->max_backlog * MEBIBYTE;
    return !depot->amqp || depot->unsent_bytes + amqp_backlog(depot->amqp) + size <= room ||
           fail(error, CAUCUS_OVERLOADED, "too much is waiting to go to RabbitMQ (--max-backlog)");
}

void attempt_start(struct attempt *attempt, struct depot *depot, const char *queue,
                   const json_t *payload, const struct fan_out_terms *terms)
{
    json_auto_t *envelope = envelope_new(queue, payload, &terms->labels);
    size_t size = size_of(envelope);
    struct caucus_error error;
    attempt->depot = depot;
    attempt->terms = terms;
    depot->impatient = terms->impatient;
    if (!has_room(depot, size, &error)) {
        conclude(attempt, nullptr, &error);
    } else if (depot->amqp) {
        attempt->envelope = g_steal_pointer(&envelope);
        depot->unsent_bytes += size;
        list_append(&depot->unsent, &attempt->link, attempt);
        send_unsent(depot);
    } else {
        struct mail mail = {.to = queue,
                            .size = size,
                            .cause = terms->cause,
                            .answer = conclude,
                            .context = attempt};
        if (!task_deliver(depot->worker, mail, g_steal_pointer(&envelope),
                          terms->labels.traceparent, &attempt->letter, &error))
            conclude(attempt, nullptr, &error);
    }
}
