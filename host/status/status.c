/* The routes of the status server. It is a part of the first worker rather than a resident, so that
 * it answers until the very end of a stop without holding that up. */
#include "status/status.h"

#include <string.h>

#include <openssl/crypto.h>

#include "core/clock.h"
#include "core/embedded.h"
#include "core/error.h"
#include "core/json.h"
#include "net/http_server.h"
#include "status/events.h"
#include "status/prometheus.h"
#include "status/tour.h"

enum { MAX_CONNECTIONS = 256, IDLE_SECONDS = 30 };

constexpr char PLAIN_TEXT[] = "text/plain; charset=utf-8";

struct status {
    struct worker *worker;
    struct http_server_settings settings;
    struct http_server *server;
    struct events *events;
    double started;   /* wall clock */
    GQueue inquiries; /* the first is on tour */
};

/* A request that needs a survey. */
struct inquiry {
    struct status *status; /* nullptr once that has gone */
    struct http_exchange *exchange;
    void (*answer)(struct inquiry *inquiry);
    struct tour tour;
};

/* Answers */

static void send_text(struct http_exchange *exchange, unsigned code, const char *type,
                      GString *body)
{
    static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                                 "connect-src 'self'; img-src data:; base-uri 'none'; "
                                 "form-action 'none'; frame-ancestors 'none'";
    const char *headers[] = {"Content-Type",
                             type,
                             "Cache-Control",
                             "no-store",
                             "Content-Security-Policy",
                             policy,
                             "X-Content-Type-Options",
                             "nosniff",
                             nullptr};
    http_reply(exchange, code, headers, body);
}

static bool is_authorised(const struct status *status, const struct http_exchange *exchange)
{
    const char *token = status->worker->config->status_token;
    const char *given = http_exchange_bearer(exchange);
    return !token || (given && strlen(given) == strlen(token) &&
                      CRYPTO_memcmp(given, token, strlen(token)) == 0);
}

/* Why the host is not ready, or nullptr. The caller frees it. */
static char *find_obstacle(const struct survey *survey)
{
    const char *key;
    json_t *each;
    json_object_foreach(survey->connections, key, each) {
        const char *problem = json_text_at(each, "problem");
        if (problem && json_is_true(json_object_get(each, "essential")))
            return g_strdup_printf("%s: %s", json_text_at(each, "name"), problem);
    }
    return survey->starting > 0 ? g_strdup("agents are starting") : nullptr;
}

static void answer_readiness(struct inquiry *inquiry)
{
    g_autofree char *obstacle = find_obstacle(&inquiry->tour.survey);
    GString *body = g_string_new(obstacle ? "not ready" : "ready");
    if (obstacle && is_authorised(inquiry->status, inquiry->exchange))
        g_string_append_printf(body, ": %s", obstacle);
    send_text(inquiry->exchange, obstacle ? 503 : 200, PLAIN_TEXT, g_string_append_c(body, '\n'));
}

static void add_own_metrics(const struct status *status, struct survey *survey)
{
    static const struct metric ready = {"caucus_ready", .help = "1 while /readyz succeeds"};
    static const struct metric down = {"caucus_connections_down",
                                       .help = "Connections with a problem"};
    static const struct metric started = {"caucus_start_time_seconds",
                                          .help = "When the host started, since 1970"};
    g_autofree char *obstacle = find_obstacle(survey);
    survey_gauge(survey, &ready, nullptr, !obstacle);
    const char *key;
    json_t *each;
    unsigned count = 0;
    json_object_foreach(survey->connections, key, each)
        count += json_text_at(each, "problem") != nullptr;
    survey_gauge(survey, &down, nullptr, count);
    survey_gauge(survey, &started, nullptr, (uint64_t)status->started);
    events_describe(status->events, survey);
}

static void answer_metrics(struct inquiry *inquiry)
{
    add_own_metrics(inquiry->status, &inquiry->tour.survey);
    send_text(inquiry->exchange, 200, PROMETHEUS_TYPE, prometheus_text(&inquiry->tour.survey));
}

static json_t *values_of(json_t *object)
{
    const char *key;
    json_t *value, *list = json_array();
    json_object_foreach(object, key, value)
        json_array_append(list, value);
    return list;
}

static void answer_status(struct inquiry *inquiry)
{
    const struct status *status = inquiry->status;
    struct tour *tour = &inquiry->tour;
    add_own_metrics(status, &tour->survey);
    g_autofree char *obstacle = find_obstacle(&tour->survey);
    json_auto_t *document = json_pack(
        "{s:s, s:f, s:f, s:i, s:b, s:s?, s:o, s:o, s:O, s:o, s:O}", "version", caucus_version(),
        "time", clock_wall(), "started", status->started, "threads", (int)tour->host->workers->len,
        "ready", !obstacle, "obstacle", obstacle, "connections",
        values_of(tour->survey.connections), "agents", roster_to_json(&tour->roster), "sections",
        tour->survey.sections, "events", events_list(status->events, tour->roster.search),
        "metrics", tour->survey.metrics);
    GString *body = g_string_new(nullptr);
    json_write(body, document);
    send_text(inquiry->exchange, 200, "application/json", body);
}

/* Inquiries */

static void free_inquiry(struct inquiry *inquiry)
{
    survey_clear(&inquiry->tour.survey);
    roster_clear(&inquiry->tour.roster);
    g_free(inquiry);
}

static void refuse_as_stopping(struct http_exchange *exchange)
{
    http_refuse(exchange, 503, "The host is stopping.");
}

static void on_tour_done(struct tour *tour)
{
    struct inquiry *inquiry = OWNER(tour, struct inquiry, tour);
    struct status *status = inquiry->status;
    if (status) {
        if (tour->cut_short)
            refuse_as_stopping(inquiry->exchange);
        else
            inquiry->answer(inquiry);
        g_queue_pop_head(&status->inquiries);
        if (status->inquiries.head)
            tour_begin(&((struct inquiry *)status->inquiries.head->data)->tour);
    }
    free_inquiry(inquiry);
}

/* Takes `roster`, which is nullptr if the agents need no visit. */
static void inquire(struct status *status, struct http_exchange *exchange,
                    void (*answer)(struct inquiry *inquiry), const struct roster *roster)
{
    struct inquiry *inquiry = g_new(struct inquiry, 1);
    *inquiry = (struct inquiry){status, exchange, answer,
                                .tour = {status->worker->host, .done = on_tour_done}};
    survey_init(&inquiry->tour.survey, status->worker->log, roster != nullptr);
    if (roster)
        inquiry->tour.roster = *roster;
    g_queue_push_tail(&status->inquiries, inquiry);
    if (status->inquiries.length == 1)
        tour_begin(&inquiry->tour);
}

/* Leaves `*number` alone if the parameter is absent. False, having refused, if it is wrong. */
static bool read_number(struct http_exchange *exchange, const char *name, unsigned most,
                        unsigned *number)
{
    const char *text = http_exchange_parameter(exchange, name);
    guint64 value = *number;
    if (!text || g_ascii_string_to_unsigned(text, 10, 0, most, &value, nullptr)) {
        *number = (unsigned)value;
        return true;
    }
    g_autofree char *message =
        g_strdup_printf("%s must be a whole number from 0 to %u.", name, most);
    http_refuse(exchange, 400, message);
    return false;
}

static void inquire_of_agents(struct status *status, struct http_exchange *exchange)
{
    struct roster roster = {.limit = ROSTER_PAGE};
    unsigned only_stuck = 0;
    if (!read_number(exchange, "offset", G_MAXINT, &roster.offset) ||
        !read_number(exchange, "limit", ROSTER_LARGEST_PAGE, &roster.limit) ||
        !read_number(exchange, "stuck", 1, &only_stuck))
        return;
    roster.only_stuck = only_stuck;
    roster.search = g_strdup(http_exchange_parameter(exchange, "q"));
    inquire(status, exchange, answer_status, &roster);
}

/* Routing */

/* They hold no data, so they need no token. */
static bool send_asset(struct http_exchange *exchange)
{
    static const struct {
        const char *path, *file, *type;
    } assets[] = {
        {"/", "status/index.html", "text/html; charset=utf-8"},
        {"/page.css", "status/page.css", "text/css; charset=utf-8"},
        {"/page.js", "status/page.js", "text/javascript; charset=utf-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++) {
        if (strcmp(assets[i].path, exchange->path) == 0) {
            send_text(exchange, 200, assets[i].type, g_string_new(embedded_text(assets[i].file)));
            return true;
        }
    }
    return false;
}

static void handle(void *context, struct http_exchange *exchange)
{
    struct status *status = context;
    const char *path = exchange->path;
    if (!http_require_method(exchange, "GET"))
        return;
    if (strcmp(path, "/healthz") == 0)
        send_text(exchange, 200, PLAIN_TEXT, g_string_new("ok\n"));
    else if (send_asset(exchange))
        return;
    else if (status->worker->stopping)
        refuse_as_stopping(exchange);
    else if (strcmp(path, "/readyz") == 0)
        inquire(status, exchange, answer_readiness, nullptr);
    else if (!is_authorised(status, exchange))
        http_refuse(exchange, 401, "Send CAUCUS_STATUS_TOKEN as a bearer token.");
    else if (strcmp(path, "/metrics") == 0)
        inquire(status, exchange, answer_metrics, nullptr);
    else if (strcmp(path, "/api/status") == 0)
        inquire_of_agents(status, exchange);
    else
        http_refuse(exchange, 404, "There are /, /api/status, /metrics, /healthz and /readyz.");
}

/* Creation and destruction */

static void *create(void *worker)
{
    struct status *status = g_new(struct status, 1);
    *status = (struct status){
        .worker = worker,
        .settings = {.max_connections = MAX_CONNECTIONS,
                     .idle_seconds = IDLE_SECONDS,
                     .handle = handle,
                     .context = status},
        .events = events_new(((struct worker *)worker)->log),
        .started = clock_wall(),
    };
    return status;
}

static void destroy(void *part)
{
    struct status *status = part;
    LIST_EACH(link, &status->inquiries) {
        struct inquiry *inquiry = link->data;
        refuse_as_stopping(inquiry->exchange);
        if (link == status->inquiries.head)
            inquiry->status = nullptr; /* the end of its tour frees it */
        else
            free_inquiry(inquiry);
    }
    g_queue_clear(&status->inquiries);
    http_server_free(status->server);
    g_free(status);
}

static bool open_server(struct worker *first, struct caucus_error *error)
{
    static const struct part_type status_type = {create, destroy};
    const struct caucus_config *config = first->config;
    if (!config->status_address)
        return true;
    struct caucus_error why;
    struct http_address address;
    if (!http_address_parse(config->status_address, &address, &why))
        return fail(error, why.code, "--status: %s", why.message);
    if (!address.loopback && !config->status_token)
        return fail(error, CAUCUS_INVALID,
                    "--status: other machines can reach %s, so set CAUCUS_STATUS_TOKEN",
                    config->status_address);

    struct status *status = worker_part(first, &status_type);
    status->server = http_server_new(first->loop, &address, &status->settings, &why);
    if (!status->server)
        return fail(error, why.code, "--status: %s", why.message);
    log_write(first->log, CAUCUS_INFO, nullptr, "status page at %s/",
              http_server_url(status->server));
    return true;
}

const struct capability status_capability = {
    .handlers = (const char *const[]){nullptr},
    .open = open_server,
};
