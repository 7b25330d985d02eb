/* The rig's stand-in for the network. */
#include "core/error.h"
#include "testing/rig.h"

struct exchange {
    struct rig *rig;
    struct http_transfer *transfer;
    const struct http_packet *request;
    GList link; /* in the rig's `unanswered` */

    struct timer delay;
    struct caucus_error error;
    int status;
    char **headers;
    GString *body;
};

static void deliver(struct timer *timer)
{
    const struct exchange *exchange = OWNER(timer, struct exchange, delay);
    struct http_response response = {.body = exchange->body->str};
    if (exchange->error.code != CAUCUS_OK) {
        response.error = &exchange->error;
        response.maybe_sent = exchange->error.code != CAUCUS_UNREACHABLE;
    } else {
        response.status = exchange->status;
        response.body_length = exchange->body->len;
    }
    http_answer(exchange->transfer, response, (const char *const *)exchange->headers);
}

void exchange_answer(struct exchange *exchange, const struct stubbed_reply *reply)
{
    const struct http_packet *request = exchange->request;
    if (reply->unreachable) {
        fail(&exchange->error, CAUCUS_UNREACHABLE, "%s: cannot connect", request->origin);
    } else if (reply->body_length > request->response_limit) {
        fail(&exchange->error, CAUCUS_TOO_LARGE, "%s: the response is larger than %zu bytes",
             request->origin, request->response_limit);
    } else {
        exchange->status = reply->status;
        exchange->headers = g_strdupv((char **)reply->headers);
        g_string_append_len(exchange->body, reply->body, (gssize)reply->body_length);
    }
    timer_start(exchange->rig->worker->loop, &exchange->delay, reply->delay);
}

const struct http_packet *exchange_request(const struct exchange *exchange)
{
    return exchange->request;
}

static void *take(struct http_stand_in *stand_in, struct http_transfer *transfer,
                  const struct http_packet *request)
{
    struct rig *rig = OWNER(stand_in, struct rig, stand_in);
    struct exchange *exchange = g_new(struct exchange, 1);
    *exchange = (struct exchange){.rig = rig,
                                  .transfer = transfer,
                                  .request = request,
                                  .delay.fire = deliver,
                                  .body = g_string_new(nullptr)};
    list_append(&rig->unanswered, &exchange->link, exchange);
    return exchange;
}

static void release(void *record)
{
    struct exchange *exchange = record;
    list_remove(&exchange->rig->unanswered, &exchange->link);
    timer_stop(exchange->rig->worker->loop, &exchange->delay);
    g_strfreev(exchange->headers);
    g_string_free(exchange->body, TRUE);
    g_free(exchange);
}

void exchanges_init(struct rig *rig)
{
    rig->stand_in = (struct http_stand_in){take, release};
    rig->config->http_stand_in = &rig->stand_in;
}
