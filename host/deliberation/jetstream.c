#include "deliberation/jetstream.h"

#include <math.h>
#include <string.h>

#include "core/backoff.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"

constexpr double NANOSECONDS = 1e9;
constexpr double API_SECONDS = 3;

enum { ACK_WAIT_SECONDS = 30, PULL_SECONDS = 15, STATUS_PULL_EXPIRED = 408 };

/* The API */

struct nats_request *jetstream_ask(struct nats *nats, const char *subject, json_t *body,
                                   nats_done *done, void *context)
{
    g_autofree char *whole = g_strconcat("$JS.API.", subject, nullptr);
    g_autofree char *text = body ? json_to_text(body) : g_strdup("");
    json_decref(body);
    return nats_request(nats, &(struct nats_outgoing){whole, .data = text, .length = strlen(text)},
                        API_SECONDS, done, context);
}

int jetstream_read(const struct nats_message *reply, const struct caucus_error *error,
                   json_t **document, struct caucus_error *why)
{
    json_auto_t *parsed = reply ? json_parse(reply->data, reply->length, why) : nullptr;
    if (document)
        *document = json_incref(parsed);
    if (error)
        fail(why, error->code, "%s",
             error->code == CAUCUS_NOT_FOUND ? "JetStream is not enabled" : error->message);
    if (!parsed)
        return JETSTREAM_NO_ANSWER;
    const json_t *refusal = json_object_get(parsed, "error");
    if (!refusal)
        return JETSTREAM_OK;
    const char *description = json_text_at(refusal, "description");
    fail(why, CAUCUS_REFUSED, "%s", description ? description : "an error with no description");
    int code = (int)json_integer_value(json_object_get(refusal, "err_code"));
    return code ? code : JETSTREAM_NO_ANSWER;
}

/* Acknowledgements */

void jetstream_acknowledge(struct nats *nats, const char *reply, const char *word)
{
    nats_publish(nats, &(struct nats_outgoing){reply, .data = word, .length = strlen(word)},
                 nullptr);
}

/* $JS.ACK.[domain.account.]stream.consumer.deliveries.sequence.own sequence.time.pending[.more] */
bool receipt_parse(const char *reply, struct receipt *receipt)
{
    enum { SHORT_FORM = 9, LONG_FORM = 11, SEQUENCE = 5, TIME = 7, DECIMAL = 10 };
    if (!reply || !g_str_has_prefix(reply, "$JS.ACK."))
        return false;
    g_auto(GStrv) tokens = g_strsplit(reply, ".", 0);
    unsigned count = g_strv_length(tokens);
    if (count != SHORT_FORM && count < LONG_FORM)
        return false;
    char **fields = count == SHORT_FORM ? tokens : tokens + (LONG_FORM - SHORT_FORM);
    *receipt = (struct receipt){g_ascii_strtoull(fields[SEQUENCE], nullptr, DECIMAL),
                                g_ascii_strtod(fields[TIME], nullptr) / NANOSECONDS};
    return true;
}

/* The server's clock */

struct nats_request *puller_ask_about_consumer(struct puller *puller, nats_done *done,
                                               void *context)
{
    g_autofree char *subject = g_strdup_printf("CONSUMER.INFO.%s.%s", puller->stream, puller->name);
    return jetstream_ask(puller->nats, subject, nullptr, done, context);
}

/* Before 2.10 a server does not tell the time, but does tell when it last delivered. */
void puller_read_clock(struct puller *puller, const struct nats_message *reply)
{
    json_auto_t *consumer = reply ? json_parse(reply->data, reply->length, nullptr) : nullptr;
    const char *text = json_text_at(json_object_get(consumer, "delivered"), "last_active");
    double wall;
    if (!text || !clock_parse(text, &wall))
        return;
    puller->clock_offset = wall - loop_steady(puller->loop);
    puller->clock_trusted_until = loop_steady(puller->loop) + MINUTE;
}

double puller_server_time(const struct puller *puller)
{
    double now = loop_steady(puller->loop);
    return now < puller->clock_trusted_until ? now + puller->clock_offset : NAN;
}

/* Pulling */

static void let_go(struct puller *puller)
{
    nats_cancel(g_steal_pointer(&puller->request));
    nats_unsubscribe(g_steal_pointer(&puller->inbox));
    timer_stop(puller->loop, &puller->retry);
    puller->ready = false;
    puller->awaited = 0;
    puller->clock_trusted_until = 0;
}

static void suffer(struct puller *puller, const char *problem)
{
    let_go(puller);
    timer_start(puller->loop, &puller->retry, backoff_delay(BACKOFF_NETWORK, ++puller->failures));
    if (g_strcmp0(problem, puller->problem) == 0)
        return;
    g_free(puller->problem);
    puller->problem = g_strdup(problem);
    puller->changed(puller);
}

void puller_pull(struct puller *puller)
{
    if (!puller->ready || puller->awaited > 0)
        return;
    timer_stop(puller->loop, &puller->retry);
    puller->awaited = puller->room(puller);
    if (puller->awaited == 0)
        return;
    g_autofree char *subject =
        g_strdup_printf("$JS.API.CONSUMER.MSG.NEXT.%s.%s", puller->stream, puller->name);
    g_autofree char *body = g_strdup_printf("{\"batch\":%u,\"expires\":%.0f}", puller->awaited,
                                            PULL_SECONDS * NANOSECONDS);
    nats_publish(puller->nats,
                 &(struct nats_outgoing){subject, nats_subject(puller->inbox), .data = body,
                                         .length = strlen(body)},
                 nullptr);
    /* A server that loses the request does not say so. */
    timer_start(puller->loop, &puller->retry, PULL_SECONDS + API_SECONDS);
}

static void on_delivery(void *context, const struct nats_message *message)
{
    struct puller *puller = context;
    struct receipt receipt;
    if (receipt_parse(message->reply, &receipt)) {
        puller->awaited -= puller->awaited > 0;
        puller->receive(puller, message, receipt);
    } else if (nats_status(message) == STATUS_PULL_EXPIRED) {
        puller->awaited = 0;
    } else {
        const char *description = nats_header(message, "Description");
        suffer(puller, description ? description : "the consumer does not answer");
        return;
    }
    puller->failures = 0;
    puller_pull(puller);
}

/* The inbox is new, so that no earlier request can deliver more than there is room for. */
static void become_ready(struct puller *puller, const json_t *consumer)
{
    const json_t *wait = json_object_get(json_object_get(consumer, "config"), "ack_wait");
    puller->ack_wait =
        json_number_value(wait) > 0 ? json_number_value(wait) / NANOSECONDS : ACK_WAIT_SECONDS;
    puller->inbox = nats_own_inbox(puller->nats, on_delivery, puller);
    puller->ready = true;
    g_clear_pointer(&puller->problem, g_free);
    puller_pull(puller);
    puller->changed(puller);
}

static nats_done on_consumer;

static void create_consumer(struct puller *puller)
{
    g_autofree char *subject =
        g_strdup_printf("CONSUMER.CREATE.%s.%s", puller->stream, puller->name);
    json_t *body = json_pack("{s:s, s:{s:s, s:s, s:s, s:s, s:I}}", "stream_name", puller->stream,
                             "config", "durable_name", puller->name, "filter_subject",
                             puller->filter, "deliver_policy", puller->deliver_policy, "ack_policy",
                             "explicit", "ack_wait", (json_int_t)(ACK_WAIT_SECONDS * NANOSECONDS));
    puller->request = jetstream_ask(puller->nats, subject, body, on_consumer, puller);
}

static void on_consumer(void *context, const struct nats_message *reply,
                        const struct caucus_error *error)
{
    struct puller *puller = context;
    puller->request = nullptr;
    json_auto_t *consumer = nullptr;
    struct caucus_error why;
    int code = jetstream_read(reply, error, &consumer, &why);
    if (code == JETSTREAM_OK)
        become_ready(puller, consumer);
    else if (code == JETSTREAM_NO_CONSUMER)
        create_consumer(puller);
    else
        suffer(puller, why.message);
}

static void find_consumer(struct timer *timer)
{
    struct puller *puller = OWNER(timer, struct puller, retry);
    let_go(puller);
    puller->request = puller_ask_about_consumer(puller, on_consumer, puller);
}

static void on_connection(struct nats_watcher *watcher)
{
    struct puller *puller = OWNER(watcher, struct puller, watcher);
    if (!nats_is_up(puller->nats))
        let_go(puller);
    else if (!puller->ready && !puller->request && !timer_active(&puller->retry))
        find_consumer(&puller->retry);
}

void puller_start(struct puller *puller)
{
    puller->retry.fire = find_consumer;
    puller->watcher.changed = on_connection;
    nats_watch(puller->nats, &puller->watcher);
    on_connection(&puller->watcher);
}

void puller_stop(struct puller *puller)
{
    nats_unwatch(puller->nats, &puller->watcher);
    let_go(puller);
    g_clear_pointer(&puller->problem, g_free);
}
