#include "llm/completion.h"

#include <math.h>
#include <string.h>

#include "core/backoff.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "llm/chat_stream.h"
#include "net/http.h"

constexpr struct backoff RETRY = {0.5, 8};

struct completion {
    struct worker *worker;
    struct url *server;
    char *key, *body, **headers;
    size_t body_length, room;
    bool streamed;
    double deadline;
    unsigned retries, failures;
    void (*progress)(void *context);
    void (*resized)(void *context, size_t bytes);
    void *context;

    struct http_transfer *transfer;
    struct timer pause;
    struct chat_stream *stream; /* of this attempt */
    size_t received, fed, taken;

    json_t *reply;
    struct caucus_error error;
};

/* The client has a copy of the body. */
static void note_size(const struct completion *completion)
{
    completion->resized(completion->context, 2 * completion->body_length + completion->received);
}

static void feed(struct completion *completion, const char *data, size_t length)
{
    chat_stream_feed(completion->stream, data, length);
    completion->fed += length;
    if (chat_stream_text(completion->stream)->len > completion->taken)
        completion->progress(completion->context);
}

static void on_piece(void *context, int status, const char *data, size_t length)
{
    struct completion *completion = context;
    completion->received += length;
    note_size(completion);
    if (completion->streamed && status / 100 == 2)
        feed(completion, data, length);
}

/* Reading an answer. Each returns whether a failure may pass. */

static bool read_refusal(const struct http_response *response, size_t room,
                         struct caucus_error *error)
{
    json_auto_t *body = json_parse_within(response->body, response->body_length, room, nullptr);
    const char *words = chat_error_message(body);
    if (body && !words) /* servers that only resemble OpenAI's have shapes of their own */
        words = response->body;
    int status = response->status;
    fail(error, CAUCUS_REFUSED, "the model's server answered HTTP %d%s%s", status,
         words ? ": " : "", words ? words : "");
    const char *code = json_text_at(json_object_get(body, "error"), "code");
    return (status == 408 || status == 409 || status == 429 || status >= 500) &&
           g_strcmp0(code, "insufficient_quota") != 0;
}

static bool read_success(struct completion *completion, const struct http_response *response,
                         struct caucus_error *error)
{
    json_auto_t *reply =
        json_parse_within(response->body, response->body_length, completion->room, error);
    bool may_be_stream =
        completion->streamed && response->body[strspn(response->body, " \t\r\n")] != '{';
    if (!reply && error->code == CAUCUS_TOO_LARGE && !may_be_stream)
        return false;
    if (!reply && completion->streamed) { /* a server may ignore the wish for a stream */
        feed(completion, response->body + completion->fed, response->body_length - completion->fed);
        reply = chat_stream_finish(completion->stream, error);
        if (!reply)
            return error->code != CAUCUS_TOO_LARGE;
    }
    const json_t *choice = json_array_get(json_object_get(reply, "choices"), 0);
    const char *words = chat_error_message(reply);
    if (json_is_object(json_object_get(choice, "message")))
        completion->reply = json_incref(reply);
    else
        fail(error, CAUCUS_BAD_REPLY, "the model's server sent no chat completion%s%s",
             words ? ": " : "", words ? words : "");
    return true;
}

static bool read_response(struct completion *completion, const struct http_response *response,
                          struct caucus_error *error)
{
    if (!response->error)
        return response->status / 100 == 2 ? read_success(completion, response, error)
                                           : read_refusal(response, completion->room, error);
    *error = *response->error;
    return error->code == CAUCUS_UNREACHABLE;
}

static void on_response(void *context, const struct http_response *response)
{
    struct completion *completion = context;
    completion->transfer = nullptr;
    struct caucus_error why;
    bool may_pass = read_response(completion, response, &why);
    if (!completion->reply) {
        double delay =
            fmax(http_retry_after(response), backoff_delay(RETRY, ++completion->failures));
        if (may_pass && completion->failures <= completion->retries && completion->taken == 0 &&
            clock_steady() + delay < completion->deadline) {
            g_clear_pointer(&completion->stream, chat_stream_free);
            timer_start(completion->worker->loop, &completion->pause, delay);
            return;
        }
        /* A server may quote the key, which the script must not learn. */
        g_autofree char *masked = log_mask(completion->worker->log, why.message);
        fail(&completion->error, why.code, "%s", masked);
    }
    completion->progress(completion->context);
}

static void attempt(struct timer *timer)
{
    /* Its own client: an answer takes long, and other requests must not queue behind it. */
    static const struct part_type client = {http_part_new, http_part_free};
    struct completion *completion = OWNER(timer, struct completion, pause);
    struct http_request request = {
        .method = "POST",
        .server = completion->server,
        .url = "/chat/completions",
        .token = completion->key,
        .headers = (const char *const *)completion->headers,
        .body = completion->body,
        .body_length = completion->body_length,
        .timeout = CLAMP(completion->deadline - clock_steady(), 0, DAY),
        .timeout_in_queue = true,
    };
    completion->transfer =
        http_send(worker_part(completion->worker, &client), &request, on_response, completion);
    http_observe(completion->transfer, on_piece);
    completion->stream = completion->streamed ? chat_stream_new(completion->room) : nullptr;
    completion->received = completion->fed = 0;
    note_size(completion);
}

static struct url *find_server(const struct worker *worker, const char *given,
                               struct caucus_error *error)
{
    const char *text = given ? given : worker->config->model_url;
    struct caucus_error why = {.message = "it is not set; a local server's is such as "
                                          "http://127.0.0.1:11434/v1"};
    struct url *url =
        text ? url_parse(text, (const char *const[]){"https", "http", nullptr}, &why) : nullptr;
    if (!url)
        fail(error, CAUCUS_INVALID, "%s: %s", given ? "base_url" : "OPENAI_BASE_URL", why.message);
    return url;
}

struct completion *completion_start(struct worker *worker, const struct completion_request *request,
                                    void (*progress)(void *context), void *context,
                                    struct caucus_error *error)
{
    const char *key = request->key || request->base_url ? request->key : worker->config->model_key;
    log_hide(worker->log, key);
    if (key && !text_is_token(key)) {
        fail(error, CAUCUS_INVALID, "the API key must be ASCII with no spaces");
        return nullptr;
    }
    struct url *server = find_server(worker, request->base_url, error);
    if (!server)
        return nullptr;
    log_hide_url(worker->log, server);

    struct completion *completion = g_new(struct completion, 1);
    *completion = (struct completion){.worker = worker,
                                      .server = server,
                                      .key = g_strdup(key),
                                      .body = g_strdup(request->body),
                                      .headers = g_strdupv((char **)request->headers),
                                      .body_length = strlen(request->body),
                                      .room = request->room,
                                      .streamed = request->streamed,
                                      .deadline = clock_steady() + request->timeout,
                                      .retries = request->retries,
                                      .progress = progress,
                                      .resized = request->resized,
                                      .context = context,
                                      .pause.fire = attempt};
    attempt(&completion->pause);
    return completion;
}

void completion_free(struct completion *completion)
{
    http_cancel(completion->transfer);
    timer_stop(completion->worker->loop, &completion->pause);
    chat_stream_free(completion->stream);
    json_decref(completion->reply);
    url_free(completion->server);
    g_strfreev(completion->headers);
    g_free(completion->body);
    g_free(completion->key);
    g_free(completion);
}

const char *completion_take_text(struct completion *completion, size_t *length)
{
    const GString *text = completion->stream ? chat_stream_text(completion->stream) : nullptr;
    if (!text || text->len == completion->taken)
        return nullptr;
    *length = text->len - completion->taken;
    completion->taken = text->len;
    return text->str + text->len - *length;
}

json_t *completion_reply(const struct completion *completion)
{
    return completion->reply;
}

const struct caucus_error *completion_error(const struct completion *completion)
{
    return completion->error.code == CAUCUS_OK ? nullptr : &completion->error;
}
