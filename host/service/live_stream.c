/* The live stream: a task's bundle over a WebSocket, again and again. */
#include <math.h>

#include "core/json.h"
#include "net/websocket.h"
#include "service/task.h"

enum { MAX_REQUEST_BYTES = 4096 };
constexpr double DEFAULT_SECONDS = 5;
constexpr double SHORTEST_SECONDS = 0.05;

struct stream {
    struct service *service;
    char *token;
    struct websocket *socket; /* nullptr once closed */
    char *task_id;            /* nullptr until the client has asked */
    double interval;
    bool reading;
    struct timer timer;
    GList link;
};

static void end(void *context)
{
    struct stream *stream = context;
    g_clear_pointer(&stream->socket, websocket_close);
    timer_stop(stream->service->loop, &stream->timer);
    list_remove(&stream->service->streams, &stream->link);
    if (stream->reading)
        return;
    g_free(stream->token);
    g_free(stream->task_id);
    g_free(stream);
}

static void on_answer(void *context, unsigned status, GString *body)
{
    struct stream *stream = context;
    g_autoptr(GString) text = body;
    stream->reading = false;
    if (status == STATUS_OK)
        g_string_append_c(g_string_prepend(text, "{\"type\":\"update\",\"data\":"), '}');
    if (stream->socket)
        websocket_send(stream->socket, text->str, text->len);
    if (stream->socket && status == STATUS_OK)
        timer_start(stream->service->loop, &stream->timer, stream->interval);
    else
        end(stream);
}

/* False, having refused, once its token has been revoked. */
static bool identify(struct stream *stream, struct asker *asker)
{
    const struct tokens *tokens = stream->service->tokens;
    *asker = (struct asker){on_answer, stream,
                            .subject = tokens ? tokens_bearer(tokens, stream->token) : nullptr};
    if (!tokens || asker->subject)
        return true;
    asker_refuse(asker, STATUS_UNAUTHORIZED, "The token is no longer valid.");
    return false;
}

/* A slow client misses updates, each of which is whole. */
static void on_timer(struct timer *timer)
{
    struct stream *stream = OWNER(timer, struct stream, timer);
    struct asker asker;
    if (!stream->task_id) {
        end(stream);
    } else if (websocket_congested(stream->socket)) {
        timer_start(stream->service->loop, timer, stream->interval);
    } else if (identify(stream, &asker)) {
        stream->reading = true;
        reading_bundle(stream->service, stream->task_id, asker);
    }
}

/* In upstream's words. nullptr if the stream can begin. */
static const char *objection(struct service *service, const char *subject, const json_t *request)
{
    const json_t *interval = json_object_get(request, "refresh_interval");
    const char *task_id = json_text_at(request, "social_task_id");
    if (!json_is_object(request) || (interval && !json_is_number(interval)))
        return "Invalid request format. Must be JSON with 'social_task_id' and 'refresh_interval'";
    if (!task_id || !*task_id)
        return "Missing social_task_id";
    struct caucus_error why;
    struct task *task = task_open(service, task_id, &why);
    /* An outsider learns nothing here, and is refused at the first reading. */
    bool enabled =
        task && (!task_readable_by(task, subject) ||
                 json_is_true(json_object_get(task_document(task), "enable_live_streaming")));
    g_clear_pointer(&task, task_release);
    return enabled ? nullptr : "Live streaming not enabled for this task";
}

static void on_message(void *context, const char *data, size_t length)
{
    struct stream *stream = context;
    struct asker asker;
    if (stream->task_id || !identify(stream, &asker))
        return;
    json_auto_t *request = json_parse(data, length, nullptr);
    const char *refusal = objection(stream->service, asker.subject, request);
    if (refusal) {
        asker_refuse(&asker, STATUS_REFUSED, "%s", refusal);
        return;
    }
    const json_t *interval = json_object_get(request, "refresh_interval");
    stream->interval =
        interval ? fmax(json_number_value(interval), SHORTEST_SECONDS) : DEFAULT_SECONDS;
    stream->task_id = g_strdup(json_text_at(request, "social_task_id"));
    timer_start(stream->service->loop, &stream->timer, 0);
}

void live_stream_open(struct service *service, struct http_exchange *exchange)
{
    struct stream *stream = g_new(struct stream, 1);
    *stream =
        (struct stream){service, g_strdup(http_exchange_bearer(exchange)), .timer.fire = on_timer};
    stream->socket = websocket_accept(service->loop, exchange, MAX_REQUEST_BYTES,
                                      &(struct websocket_listener){on_message, end, stream});
    list_append(&service->streams, &stream->link, stream);
    timer_start(service->loop, &stream->timer, service->http.idle_seconds);
    if (!stream->socket)
        end(stream);
}

void live_streams_stop(struct service *service)
{
    LIST_EACH(link, &service->streams)
        end(link->data);
}
