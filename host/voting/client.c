#include "voting/client.h"

#include <math.h>
#include <string.h>

#include "core/backoff.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"

static const struct {
    enum service_part part;
    const char *path;
    const char *answer_key; /* where the answer lies in the reply; nullptr for all of it */
    double timeout;
} routes[] = {
    [ROUTE_CREATE] = {SERVICE_SUBMISSION, "/submit-social-choice-task", "social_task_id", 30},
    [ROUTE_PARSE] = {SERVICE_SUBMISSION, "/parse-social-choice-task", "parsed", 30},
    [ROUTE_VOTE] = {SERVICE_INTAKE, "/submit-vote", nullptr, 10},
    [ROUTE_STATUS] = {SERVICE_QUERY, "/get-status/", "status", 10},
    [ROUTE_REPORT] = {SERVICE_QUERY, "/get-report/", nullptr, 20},
    [ROUTE_BUNDLE] = {SERVICE_QUERY, "/get-full-task-bundle/", nullptr, 30},
    [ROUTE_QUERY] = {SERVICE_QUERY, "/generic-query/", nullptr, 60},
};

const struct caucus_error no_such_task = {CAUCUS_NOT_FOUND, "the voting service has no such task"};

/* What client_ask keeps between attempts. */
struct persistence {
    struct client client;
    struct question question; /* owns its strings */
    double deadline;
    unsigned failures;
    bool maybe_done;
    struct timer pause;
    void (*done)(void *context, json_t *answer, const struct caucus_error *error);
    void *context;
};

struct request {
    struct http_transfer *transfer;
    void (*replied)(void *context, const struct reply *reply);
    void *context;
    bool persistent;
    struct persistence again[]; /* one, if persistent: most requests are votes, and many may wait */
};

/* One attempt */

static void describe_refusal(const struct reply *reply, struct caucus_error *error)
{
    const char *words = json_text_at(reply->body, "error");
    bool missing = reply->status == 400 && words &&
                   (strstr(words, "Task not found") || strstr(words, "Incomplete task data") ||
                    strstr(words, "Invalid social_task_id"));
    if (reply->status == 400 && words)
        fail(error, missing ? CAUCUS_NOT_FOUND : CAUCUS_REFUSED, "%s", words);
    else
        fail(error, reply->status == 413 ? CAUCUS_TOO_LARGE : CAUCUS_REFUSED,
             "the voting service answered HTTP %d%s%s", reply->status, words ? ": " : "",
             words ? words : "");
}

static void on_response(void *context, const struct http_response *response)
{
    struct request *request = context;
    struct caucus_error why;
    struct reply reply = {.error = response->error};
    if (response->error) {
        reply.outage = response->error->code != CAUCUS_TOO_LARGE;
        reply.maybe_done = response->maybe_sent;
    } else {
        int status = reply.status = response->status;
        reply.body = json_parse(response->body, response->body_length, &why);
        reply.outage = status == 408 || status == 429 || status >= 500;
        reply.maybe_done = status != 429;
        if (status / 100 != 2) {
            reply.retry_after = fmin(http_retry_after(response), HOUR);
            describe_refusal(&reply, &why);
        } else if (!reply.body) {
            fail(&why, CAUCUS_BAD_REPLY, "the voting service answered with %s", why.message);
        }
        reply.error = status / 100 == 2 && reply.body ? nullptr : &why;
    }

    bool persistent = request->persistent;
    request->transfer = nullptr;
    request->replied(request->context, &reply);
    json_decref(reply.body);
    if (!persistent)
        g_free(request);
}

static void transmit(struct request *request, const struct client *client,
                     const struct question *question, double timeout)
{
    g_autoptr(GString) path = g_string_new(routes[question->route].path);
    if (question->subject)
        g_string_append_uri_escaped(path, question->subject, nullptr, FALSE);
    const char *key_header[] = {"Idempotency-Key", question->idempotency_key, nullptr};
    const char *brief_header[] = {"Prefer", "return=minimal", nullptr};
    struct http_request message = {
        .method = question->body ? "POST" : "GET",
        .server = config_service_url(client->config, routes[question->route].part, nullptr),
        .url = path->str,
        .token = client->token,
        .headers = question->idempotency_key ? key_header
                   : question->brief         ? brief_header
                                             : nullptr,
        .body = question->body,
        .body_length = question->body ? strlen(question->body) : 0,
        .timeout = fmin(timeout, routes[question->route].timeout),
        .timeout_in_queue = request->persistent,
        .fresh_connection = question->route == ROUTE_CREATE,
    };
    request->transfer = http_send(question->route == ROUTE_VOTE ? client->votes : client->others,
                                  &message, on_response, request);
}

struct request *client_send(const struct client *client, const struct question *question,
                            void (*done)(void *context, const struct reply *reply), void *context,
                            struct caucus_error *error)
{
    if (!config_service_url(client->config, routes[question->route].part, error))
        return nullptr;
    struct request *request = g_new(struct request, 1);
    *request = (struct request){.replied = done, .context = context};
    transmit(request, client, question, INFINITY);
    return request;
}

double reply_delay(const struct reply *reply, unsigned failures)
{
    return fmax(reply->retry_after, backoff_delay(BACKOFF_NETWORK, failures));
}

void request_cancel(struct request *request)
{
    if (!request)
        return;
    http_cancel(request->transfer);
    if (request->persistent) {
        struct persistence *again = request->again;
        timer_stop(again->client.loop, &again->pause);
        g_free((char *)again->question.subject);
        g_free((char *)again->question.body);
        g_free((char *)again->question.idempotency_key);
    }
    g_free(request);
}

/* Attempts until an answer or the deadline */

static void attempt(struct timer *timer)
{
    struct persistence *again = OWNER(timer, struct persistence, pause);
    transmit(OWNER(again, struct request, again), &again->client, &again->question,
             fmax(again->deadline - loop_steady(again->client.loop), 0.001));
}

static void conclude(struct request *request, const struct reply *reply)
{
    struct persistence *again = request->again;
    const char *key = routes[again->question.route].answer_key;
    json_t *answer = key ? json_object_get(reply->body, key) : reply->body;
    struct caucus_error why = {CAUCUS_BAD_REPLY, "the voting service's answer lacks a field"};
    if (reply->error)
        why = reply->error->code == CAUCUS_NOT_FOUND ? no_such_task : *reply->error;
    bool creation = again->question.route == ROUTE_CREATE;
    bool failed = reply->error || !answer || (creation && !json_is_string(answer));
    if (failed && creation && (again->maybe_done || reply->status / 100 == 2))
        fail(&why, CAUCUS_MAYBE_CREATED, "the task may have been created: %s", why.message);
    again->done(again->context, failed ? nullptr : answer, failed ? &why : nullptr);
    request_cancel(request);
}

static void on_reply(void *context, const struct reply *reply)
{
    struct request *request = context;
    struct persistence *again = request->again;
    /* Upstream refuses a task that lacks a key with a 500 in its own words. */
    bool refusal = reply->status == 500 && json_text_at(reply->body, "error") &&
                   (again->question.route == ROUTE_CREATE || again->question.route == ROUTE_PARSE);
    bool outage = reply->outage && !refusal;
    bool repeatable = again->question.route != ROUTE_CREATE || again->question.idempotency_key ||
                      (reply->status == 0 && !reply->maybe_done);
    again->maybe_done |= outage && reply->maybe_done;

    double delay = reply_delay(reply, ++again->failures);
    if (outage && repeatable && loop_steady(again->client.loop) + delay < again->deadline)
        timer_start(again->client.loop, &again->pause, delay);
    else
        conclude(request, reply);
}

struct request *
client_ask(const struct client *client, const struct question *question, double timeout,
           void (*done)(void *context, json_t *answer, const struct caucus_error *error),
           void *context, struct caucus_error *error)
{
    if (!config_service_url(client->config, routes[question->route].part, error))
        return nullptr;
    struct request *request = g_malloc(sizeof *request + sizeof(struct persistence));
    *request = (struct request){.replied = on_reply, .context = request, .persistent = true};
    *request->again = (struct persistence){
        .client = *client,
        .question = {question->route, g_strdup(question->subject), g_strdup(question->body),
                     g_strdup(question->idempotency_key), question->brief},
        .deadline = loop_steady(client->loop) + timeout,
        .pause.fire = attempt,
        .done = done,
        .context = context,
    };
    attempt(&request->again->pause);
    return request;
}
