/* From an HTTP request to the function that serves it. */
#include <string.h>

#include "core/json.h"
#include "net/websocket.h"
#include "service/office.h"

enum route { CREATE, PARSE, VOTE, QUERY, STATUS, REPORT, BUNDLE, STREAMING, ROUTES };

/* Those up to QUERY are posted. A path that ends in a slash has an argument. */
static const char *const paths[ROUTES] = {
    "/submit-social-choice-task",
    "/parse-social-choice-task",
    "/submit-vote",
    "/generic-query/",
    "/get-status/",
    "/get-report/",
    "/get-full-task-bundle/",
    "/is-live-streaming-enabled/",
};

static enum route find_route(const char *path, const char **argument)
{
    enum route route = 0;
    for (; route < ROUTES; route++) {
        if (!g_str_has_prefix(path, paths[route]))
            continue;
        *argument = path + strlen(paths[route]);
        if (!**argument || g_str_has_suffix(paths[route], "/"))
            break;
    }
    return route;
}

static void answer_exchange(void *exchange, unsigned status, GString *body)
{
    http_reply(exchange, status,
               (const char *[]){"Content-Type", "application/json", "Vary", "Prefer", nullptr},
               body);
}

/* A page can send another type to any site without asking. nullptr once it has refused. */
static json_t *read_body(struct http_exchange *exchange)
{
    static const char json[] = "application/json";
    const char *type = http_exchange_header(exchange, "Content-Type");
    struct caucus_error why = {CAUCUS_INVALID, "Content-Type must be application/json."};
    json_t *body = type && g_ascii_strncasecmp(type, json, strlen(json)) == 0
                       ? json_parse(exchange->body->str, exchange->body->len, &why)
                       : nullptr;
    if (!body)
        http_refuse(exchange, STATUS_REFUSED, why.message);
    return body;
}

static void serve(struct service *service, struct http_exchange *exchange, const char *subject)
{
    const char *argument = nullptr;
    enum route route = find_route(exchange->path, &argument);
    const char *preferences = http_exchange_header(exchange, "Prefer"); /* RFC 7240 */
    struct asker asker = {answer_exchange, exchange, subject,
                          .brief = preferences && strstr(preferences, "return=minimal")};
    bool posted = route <= QUERY;
    if (route != ROUTES && !http_require_method(exchange, posted ? "POST" : "GET"))
        return;
    json_auto_t *body = posted ? read_body(exchange) : nullptr;
    if (posted && !body)
        return;
    switch (route) {
    case CREATE:
        service_create_task(service, body, http_exchange_header(exchange, "Idempotency-Key"),
                            asker);
        break;
    case PARSE: creation_preview(service, body, asker); break;
    case VOTE: intake_submit(service, body, asker); break;
    case QUERY: query_run(service, argument, body, asker); break;
    case STATUS: reading_status(service, argument, asker); break;
    case REPORT: service_read_report(service, argument, asker); break;
    case BUNDLE: reading_bundle(service, argument, asker); break;
    case STREAMING: reading_streaming(service, argument, asker); break;
    case ROUTES: asker_refuse(&asker, STATUS_NO_ROUTE, "There is no such route."); break;
    }
}

/* So that a client with no token cannot fill the memory with unfinished requests. */
bool routes_admit(void *service, const struct http_exchange *exchange)
{
    const struct service *owner = service;
    return !owner->tokens || tokens_bearer(owner->tokens, http_exchange_bearer(exchange));
}

void routes_handle(void *service, struct http_exchange *exchange)
{
    struct service *owner = service;
    const char *subject =
        owner->tokens ? tokens_bearer(owner->tokens, http_exchange_bearer(exchange)) : nullptr;
    if (owner->stopping)
        http_refuse(exchange, STATUS_UNAVAILABLE, "The service is stopping.");
    else if (owner->tokens && !subject)
        http_refuse(exchange, STATUS_UNAUTHORIZED,
                    "This service needs a valid bearer token (VOTING_TOKEN).");
    else if (websocket_requested(exchange))
        live_stream_open(owner, exchange);
    else
        serve(owner, exchange, subject);
}
