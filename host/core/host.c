/* The host's life, as caucus.h presents it. */
#include "core/host.h"

#include <string.h>

#include "core/agent.h"
#include "core/capability.h"
#include "core/error.h"
#include "core/extension.h"
#include "core/fleet.h"
#include "core/json.h"
#include "core/roll_call.h"
#include "core/secrets.h"
#include "core/state.h"
#include "core/text.h"

const char *caucus_version()
{
    return CAUCUS_VERSION;
}

void host_post_to_each_worker(struct caucus_host *host, void (*function)(void *worker))
{
    for (unsigned i = 0; i < host->workers->len; i++) {
        struct worker *worker = host->workers->pdata[i];
        loop_post(worker->loop, function, worker);
    }
}

static void announce(struct caucus_host *host, enum caucus_state state)
{
    host->announced = state;
    if (host->callbacks.state)
        host->callbacks.state(host->callbacks.context, state);
}

static void on_all_present(struct caucus_host *host)
{
    bool reviewing = host->announced == CAUCUS_RELOADING && list_linked(&host->review.link);
    if (host->announced != CAUCUS_STOPPING && !programs_reloading(host->programs) && !reviewing)
        announce(host, CAUCUS_RUNNING);
}

static void review_agents(void *worker)
{
    LIST_EACH(link, &((struct worker *)worker)->agents)
        agent_review(link->data);
}

/* Fleets come first, so that an agent whose script and settings both changed reloads once. */
static void review(struct bulk_job *job)
{
    struct caucus_host *host = OWNER(job, struct caucus_host, review);
    if (host_first_worker(host)->stopping)
        return;
    for (unsigned i = 0; i < host->fleets->len; i++) {
        if (fleet_proceed(host->fleets->pdata[i])) {
            bulk_job_queue(host_first_worker(host)->loop, job);
            return;
        }
    }
    host_post_to_each_worker(host, review_agents);
    if (host->announced == CAUCUS_RELOADING)
        roll_call(host, on_all_present);
}

static void on_programs_changed(void *context)
{
    struct caucus_host *host = context;
    for (unsigned i = 0; i < host->fleets->len; i++)
        fleet_review(host->fleets->pdata[i]);
    bulk_job_queue(host_first_worker(host)->loop, &host->review);
}

static void stop_worker(void *worker)
{
    worker_stop(worker);
}

static void on_doorbell(uv_async_t *doorbell)
{
    struct caucus_host *host = doorbell->data;
    if (host->announced == CAUCUS_STOPPING)
        return;
    if (host->stop_wanted) {
        announce(host, CAUCUS_STOPPING);
        host_post_to_each_worker(host, stop_worker);
    } else if (atomic_exchange(&host->reload_wanted, false) && programs_reload(host->programs)) {
        announce(host, CAUCUS_RELOADING);
    }
}

static const char **list_handlers()
{
    GPtrArray *names = g_ptr_array_new();
    for (const struct capability *const *each = capabilities; *each; each++)
        for (const char *const *name = (*each)->handlers; *name; name++)
            g_ptr_array_add(names, (char *)*name);
    g_ptr_array_add(names, "on_start");
    g_ptr_array_add(names, "on_stop");
    g_ptr_array_add(names, nullptr);
    return (const char **)g_ptr_array_free(names, FALSE);
}

void *host_part(struct caucus_host *host, const struct part_type *type)
{
    pthread_mutex_lock(&host->parts_lock);
    void *part = parts_get(&host->parts, type, host);
    pthread_mutex_unlock(&host->parts_lock);
    return part;
}

bool host_make_room(struct caucus_host *host, unsigned agents, struct caucus_error *error)
{
    for (unsigned i = 0; i < host->workers->len; i++)
        if (((struct worker *)host->workers->pdata[i])->agents.length > 0)
            return true; /* an agent's place depends on the number of workers */
    while (host->workers->len < config_threads(host->config, agents)) {
        struct worker *worker = worker_new(host, error);
        if (!worker)
            return false;
        g_ptr_array_add(host->workers, worker);
    }
    return true;
}

struct caucus_host *caucus_new(struct caucus_config *config,
                               const struct caucus_callbacks *callbacks, struct caucus_error *error)
{
    if (!config_check(config, error)) {
        caucus_config_free(config);
        return nullptr;
    }
    struct caucus_host *host = g_new0(struct caucus_host, 1);
    host->config = config;
    host->review.run = review;
    pthread_mutex_init(&host->parts_lock, nullptr);
    if (callbacks)
        host->callbacks = *callbacks;
    host->log = log_new(config->log_level, host->callbacks.log, host->callbacks.context);
    config_hide_secrets(config, host->log);
    host->secrets = secrets_new();
    host->handlers = list_handlers();
    host->state = state_new(config);
    host->fleets = g_ptr_array_new_with_free_func(fleet_free);
    host->extensions = g_ptr_array_new_with_free_func(extension_free);
    host->workers = g_ptr_array_new();
    if (!host_make_room(host, 0, error)) {
        caucus_free(host);
        return nullptr;
    }

    struct loop *loop = host_first_worker(host)->loop;
    host->programs =
        programs_new(loop, config->fixed_scripts ? nullptr : on_programs_changed, host);
    host->doorbell = g_new(uv_async_t, 1);
    uv_async_init(loop_uv(loop), host->doorbell, on_doorbell);
    host->doorbell->data = host;
    for (const struct capability *const *each = capabilities; *each; each++) {
        if ((*each)->open && !(*each)->open(host_first_worker(host), error)) {
            caucus_free(host);
            return nullptr;
        }
    }
    return host;
}

void caucus_free(struct caucus_host *host)
{
    if (!host)
        return;
    if (host->in_background) {
        caucus_stop(host);
        pthread_join(host->background, nullptr);
    }
    for (unsigned i = 0; i < host->workers->len; i++)
        worker_clear(host->workers->pdata[i]);
    g_ptr_array_unref(host->fleets);
    if (host->programs) {
        programs_free(host->programs);
        uv_close((uv_handle_t *)host->doorbell, nullptr);
    }
    for (unsigned i = 0; i < host->workers->len; i++)
        worker_free(host->workers->pdata[i]);
    g_ptr_array_unref(host->workers);
    g_ptr_array_unref(host->extensions);
    parts_clear(&host->parts);
    pthread_mutex_destroy(&host->parts_lock);
    g_free(host->doorbell);
    state_free(host->state);
    g_free(host->handlers);
    secrets_free(host->secrets);
    log_free(host->log);
    caucus_config_free(host->config);
    g_free(host);
}

/* Agents */

struct change {
    struct worker *worker;
    struct agent_spec spec;
    struct caucus_error *error;
    bool made;
};

static void add_agent(void *data)
{
    struct change *change = data;
    change->made = worker_add_agent(change->worker, &change->spec, change->error);
}

static void remove_agent(void *data)
{
    struct change *change = data;
    change->made = worker_remove_agent(change->worker, change->spec.id);
}

bool caucus_add_agent(struct caucus_host *host, const struct caucus_agent *agent,
                      struct caucus_error *error)
{
    if (!agent->id || (!agent->path && !agent->source))
        return fail(error, CAUCUS_INVALID, "an agent needs an id, and a path or a source");
    if (agent->token && !text_is_token(agent->token))
        return fail(error, CAUCUS_INVALID, "the token of %s is not ASCII with no spaces",
                    agent->id);
    json_auto_t *settings =
        agent->settings ? json_parse(agent->settings, strlen(agent->settings), nullptr) : nullptr;
    if (agent->settings && !json_is_object(settings))
        return fail(error, CAUCUS_INVALID, "the settings of %s are not a JSON object", agent->id);

    struct program *program =
        program_open(host->programs, agent->path ? agent->path : agent->id, agent->source);
    struct change change = {
        .worker = host_worker_for(host, agent->id),
        .spec = {.id = agent->id, .program = program, .settings = settings, .token = agent->token},
        .error = error,
    };
    worker_call(change.worker, add_agent, &change);
    program_unref(program);
    return change.made;
}

bool caucus_remove_agent(struct caucus_host *host, const char *id, struct caucus_error *error)
{
    struct change change = {.worker = host_worker_for(host, id), .spec.id = id};
    worker_call(change.worker, remove_agent, &change);
    return change.made || fail(error, CAUCUS_NOT_FOUND, "there is no agent called %s", id);
}

bool caucus_add_fleet(struct caucus_host *host, const char *path, struct caucus_error *error)
{
    if (host->launched)
        return fail(error, CAUCUS_INVALID, "add the fleet %s before the host runs", path);
    struct fleet *fleet = fleet_new(host, path, error);
    if (fleet)
        g_ptr_array_add(host->fleets, fleet);
    return fleet != nullptr;
}

/* Running */

static pthread_t start_thread(void *(*function)(void *), void *data)
{
    pthread_t thread;
    int status = pthread_create(&thread, nullptr, function, data);
    if (status != 0) /* it is out of memory, in effect */
        g_error("cannot start a thread: %s", g_strerror(status));
    return thread;
}

static void *run_worker(void *worker)
{
    worker_run(worker);
    return nullptr;
}

static void *run_host(void *data)
{
    struct caucus_host *host = data;
    unsigned count = host->workers->len;
    pthread_t *threads = g_new(pthread_t, count);
    for (unsigned i = 1; i < count; i++)
        threads[i] = start_thread(run_worker, host->workers->pdata[i]);
    worker_run(host_first_worker(host));
    for (unsigned i = 1; i < count; i++)
        pthread_join(threads[i], nullptr);
    g_free(threads);
    return nullptr;
}

static void begin(void *host)
{
    roll_call(host, on_all_present);
}

static void launch(struct caucus_host *host)
{
    host->launched = true;
    loop_post(host_first_worker(host)->loop, begin, host);
}

void caucus_run(struct caucus_host *host)
{
    launch(host);
    run_host(host);
}

void caucus_start(struct caucus_host *host)
{
    launch(host);
    host->in_background = true;
    host->background = start_thread(run_host, host);
}

void caucus_reload(struct caucus_host *host)
{
    host->reload_wanted = true;
    uv_async_send(host->doorbell);
}

void caucus_stop(struct caucus_host *host)
{
    host->stop_wanted = true;
    uv_async_send(host->doorbell);
}
