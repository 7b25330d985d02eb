/* The service's life: putting it together, and stopping it. */
#include <stdarg.h>
#include <string.h>

#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "service/progress.h"

constexpr double DRAIN_CHECK_SECONDS = 0.001;

/* Answers */

void asker_answer(const struct asker *asker, enum http_status status, json_t *body)
{
    GString *text = g_string_new(nullptr);
    json_write(text, body);
    json_decref(body);
    asker->answer(asker->context, status, text);
}

void asker_refuse(const struct asker *asker, enum http_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    asker_answer(asker, status, json_pack("{s:o}", "error", json_lossy_string(message)));
}

/* The message begins with the file's path, which is no business of a client's. */
void asker_apologise(const struct asker *asker, const struct caucus_error *error)
{
    const char *cause = g_strrstr(error->message, ": ");
    asker_refuse(asker, STATUS_UNAVAILABLE, "The service's storage failed, so nothing was done: %s",
                 cause ? cause + 2 : error->message);
}

void service_announce(struct service *service, const struct letter *letter)
{
    outbox_flush(service->outbox);
    const struct service_settings *settings = service->settings;
    g_auto(GStrv) channels = settings->announce ? g_strsplit(letter->channels, "\n", 0) : nullptr;
    if (channels)
        settings->announce(settings->context, (const char *const *)channels, letter->message);
}

const char *service_url(const struct service *service)
{
    return http_server_url(service->servers->pdata[0]);
}

bool service_has_check(struct service *service, const char *id)
{
    return hook_available(service->worker, &service->hooks, id, HOOK_CHECK, nullptr);
}

/* Stopping */

/* Every request that is still unanswered has a chore. */
static void drain(struct timer *timer)
{
    struct service *service = OWNER(timer, struct service, drain);
    if (!storage_idle(service->storage)) {
        timer_start(service->loop, timer, DRAIN_CHECK_SECONDS);
        return;
    }
    g_ptr_array_set_size(service->servers, 0);
    worker_leave(service->worker, &service->resident);
}

static void stop(struct resident *resident)
{
    struct service *service = OWNER(resident, struct service, resident);
    service->stopping = true;
    timer_stop(service->loop, &service->retention);
    live_streams_stop(service);
    bus_votes_stop(service);
    intake_stop(service);
    progress_stop(service);
    outbox_stop(service->outbox);
    drain(&service->drain);
}

void service_free(struct service *service)
{
    if (!service)
        return;
    worker_leave(service->worker, &service->resident);
    timer_stop(service->loop, &service->retention);
    g_ptr_array_unref(service->servers);
    bus_free(service->redis);
    bus_free(service->nats);
    outbox_free(service->outbox);
    g_clear_pointer(&service->alarms, g_hash_table_destroy);
    tasks_clear(service);
    storage_close(service->storage);
    tokens_free(service->tokens);
    g_hash_table_destroy(service->hooks.services);
    g_free(service);
}

/* Starting */

static bool find_hooks(struct service *service, struct caucus_error *error)
{
    const struct service_settings *settings = service->settings;
    service->hooks.folder = settings->rules_folder;
    if (settings->rules_folder && !g_file_test(settings->rules_folder, G_FILE_TEST_IS_DIR))
        return fail(error, CAUCUS_INVALID, "--rules: %s is not a folder", settings->rules_folder);
    for (unsigned i = 0; settings->hook_services && i < settings->hook_services->len; i++) {
        g_auto(GStrv) pair = g_strsplit(settings->hook_services->pdata[i], "=", 2);
        struct caucus_error why;
        struct url *url = url_parse(pair[1], (const char *const[]){"http", "https", nullptr}, &why);
        if (!url)
            return fail(error, CAUCUS_INVALID, "--hook %s: %s", pair[0], why.message);
        log_hide_url(service->log, url);
        g_hash_table_insert(service->hooks.services, g_strdup(pair[0]), url);
    }
    return true;
}

static bool read_tokens(struct service *service, struct caucus_error *error)
{
    const struct service_settings *settings = service->settings;
    if (!settings->tokens_file)
        return true;
    if (settings->no_auth)
        return fail(error, CAUCUS_INVALID, "--tokens and --no-auth contradict each other");
    service->tokens = tokens_open(service->loop, service->log, settings->tokens_file, error);
    return service->tokens != nullptr;
}

static bool open_storage(struct service *service, struct caucus_error *error)
{
    service->storage = storage_open(service->loop, service->log, service->worker->config, error);
    return service->storage && progress_resume(service, error);
}

static bool listen_on(struct service *service, const char *text, struct caucus_error *error)
{
    struct http_address address;
    struct caucus_error why;
    if (!http_address_parse(text, &address, &why))
        return fail(error, why.code, "--listen: %s", why.message);
    if (!address.loopback && !service->tokens && !service->settings->no_auth)
        return fail(error, CAUCUS_INVALID,
                    "other machines could reach %s and vote under any id: give each subject a "
                    "token with --tokens FILE, or accept that with --no-auth",
                    text);
    struct http_server *server = http_server_new(service->loop, &address, &service->http, error);
    if (server)
        g_ptr_array_add(service->servers, server);
    return server != nullptr;
}

static bool listen_on_all(struct service *service, struct caucus_error *error)
{
    const GPtrArray *addresses = service->settings->addresses;
    service->http = service->settings->http;
    service->http.wants_body = routes_admit;
    service->http.handle = routes_handle;
    service->http.context = service;
    for (unsigned i = 0; i < addresses->len; i++)
        if (!listen_on(service, addresses->pdata[i], error))
            return false;
    for (unsigned i = 0; i < addresses->len; i++)
        log_write(service->log, CAUCUS_INFO, nullptr, "the voting service is listening on %s",
                  http_server_url(service->servers->pdata[i]));
    return true;
}

static void on_nats_readiness(void *context, bool ready)
{
    const struct service *service = context;
    if (ready)
        log_write(service->log, CAUCUS_INFO, nullptr, "taking votes from vote.submit on NATS");
}

static void join_buses(struct service *service)
{
    const struct caucus_config *config = service->worker->config;
    struct nats_access nats = config_voting_nats(config);
    service->outbox = outbox_new(service->loop, service->log, service->storage);
    if (config->redis_url) {
        service->redis = bus_redis(service->loop, service->log, config, config->redis_url, nullptr);
        outbox_add_bus(service->outbox, service->redis);
    }
    if (nats.url) {
        struct bus_listener listener = {bus_votes_receive, bus_votes_dropped, on_nats_readiness,
                                        service};
        service->nats = bus_nats(service->loop, service->log, config, nats, &listener);
        bus_subscribe(service->nats, "vote.submit");
        outbox_add_bus(service->outbox, service->nats);
    }
    if (!service->redis && !service->nats && !service->settings->announce)
        log_write(service->log, CAUCUS_WARN, nullptr,
                  "nobody will be invited, since neither VOTING_REDIS_URL nor NATS_URL is set");
}

struct service *service_new(struct caucus_host *host, const struct service_settings *settings,
                            struct caucus_error *error)
{
    struct worker *worker = host_first_worker(host);
    struct service *service = g_new(struct service, 1);
    *service = (struct service){
        .settings = settings,
        .worker = worker,
        .small_counter = host->workers->pdata[host->workers->len / 2],
        .large_counter = host->workers->pdata[host->workers->len - 1],
        .loop = worker->loop,
        .log = worker->log,
        .hooks.services =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)url_free),
        .servers = g_ptr_array_new_with_free_func((GDestroyNotify)http_server_free),
        .resident = {.stop = stop, .describe = describe_service},
        .drain.fire = drain,
    };
    tasks_init(service);
    if (!find_hooks(service, error) || !read_tokens(service, error) ||
        !open_storage(service, error) || !listen_on_all(service, error)) {
        service_free(service);
        return nullptr;
    }
    join_buses(service);
    retention_start(service);
    worker_join(worker, &service->resident);
    return service;
}
