#include "core/agent.h"

#include <math.h>

#include "core/backoff.h"
#include "core/bounds.h"
#include "core/capability.h"
#include "core/error.h"
#include "core/host.h"
#include "core/secrets.h"
#include "core/store.h"
#include "core/text.h"

/* A version that lacks a handler of the one before may be a file that is half written. */
constexpr double LOST_HANDLER_SECONDS = 2;
constexpr double REQUEST_GRACE_SECONDS = 1;
constexpr double REQUEST_CHECK_SECONDS = 0.005;
/* A top level cannot be paused, so an endless one must not be run for each of a thousand agents. */
enum { MOST_OVERRUNS = 2 };

static const struct capability *const *capabilities_of(const struct agent *agent)
{
    static const struct capability *const none[] = {nullptr};
    return agent->bare ? none : capabilities;
}

void agent_emit(const struct agent *agent, struct caucus_event event)
{
    const struct caucus_callbacks *callbacks = &agent->worker->host->callbacks;
    if (!callbacks->event || agent->bare)
        return;
    g_autofree char *message = log_mask(agent->worker->log, event.message);
    event.agent = agent->id;
    event.message = message;
    callbacks->event(callbacks->context, &event);
}

/* A fault of a script that a thousand agents share is told once. */
static enum caucus_level level_for(const struct agent *agent, enum caucus_level level,
                                   const char *message)
{
    unsigned count = program_count_complaint(agent->program, agent->id, message);
    if (count == 2 && level == CAUCUS_ERROR)
        log_write(agent->worker->log, level, nullptr,
                  "other agents of %s have the same failure; --log-level debug lists them",
                  program_name(agent->program));
    return count == 1 ? level : CAUCUS_DEBUG;
}

void agent_log_of_script(const struct agent *agent, enum caucus_level level, const char *format,
                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_emit(agent->worker->log, (struct caucus_log_record){level_for(agent, level, message),
                                                            agent->id, message, nullptr});
}

void agent_log_repeated_failure(const struct agent *agent, struct log_quota *quota,
                                const char *what, const struct call_result *result)
{
    g_autofree char *message = g_strdup_printf("%s: %s", what, result->error->message);
    struct caucus_log_record record = {level_for(agent, CAUCUS_ERROR, message), agent->id, message,
                                       result->traceback};
    if (log_wants(agent->worker->log, record.level))
        log_emit_sparingly(agent->worker->log, quota, record);
}

void agent_log_failure(const struct agent *agent, const char *what,
                       const struct call_result *result)
{
    agent_log_repeated_failure(agent, &(struct log_quota){}, what, result);
}

/* Loading */

static bool has_a_handler(const struct agent *agent, const struct script *script,
                          struct caucus_error *error)
{
    for (const char *const *name = agent->handlers; *name; name++)
        if (script_has(script, *name))
            return true;
    g_autofree char *names = g_strjoinv(", ", (char **)agent->handlers);
    return !*names || fail(error, CAUCUS_SCRIPT, "%s has no handler; define one of: %s",
                           program_name(agent->program), names);
}

bool agent_admits(struct agent *agent, const struct script *script, struct caucus_error *error)
{
    for (const struct capability *const *each = capabilities; *each; each++)
        if ((*each)->admit && !(*each)->admit(agent, script, error))
            return false;
    return true;
}

static struct script *load_version(struct agent *agent, struct caucus_error *error,
                                   char **traceback)
{
    agent->revision = program_revision(agent->program);
    if (program_overruns(agent->program, 0) >= MOST_OVERRUNS) {
        fail(error, CAUCUS_LIMIT, "the top level of %s has passed a limit in other agents",
             program_name(agent->program));
        return nullptr;
    }
    struct caucus_error why;
    struct script *script = script_load(agent, &why, traceback);
    if (!script) {
        program_overruns(agent->program, why.code == CAUCUS_LIMIT);
        fail(error, why.code, "%s", why.message);
        return nullptr;
    }
    script_warn_of_typos(script);
    if (has_a_handler(agent, script, error) && (agent->bare || agent_admits(agent, script, error)))
        return script;
    script_free(script);
    return nullptr;
}

/* Starting and retiring versions */

static struct call *call_with_reason(struct agent *agent, struct call_request request,
                                     const char *reason, call_done *done)
{
    if (!script_has(agent->script, request.handler))
        return nullptr;
    json_auto_t *argument = json_string(reason);
    request.arguments[0] = argument;
    return script_call(agent->script, &request, done, agent);
}

static void tell_of_acceptance(struct agent *agent)
{
    for (const struct capability *const *each = capabilities_of(agent); *each; each++)
        if ((*each)->accept)
            (*each)->accept(agent);
}

static void start_version(struct agent *agent)
{
    const char *reason = agent->version == 1 ? "start" : "reload";
    agent->script_started = true;
    agent->worker->counts.starting -= agent->version == 1;
    call_with_reason(agent, (struct call_request){"on_start", .background = true, .first = true},
                     reason, nullptr);
    script_start(agent->script);
    for (const struct capability *const *each = capabilities_of(agent); *each; each++)
        if ((*each)->start && !agent_stopping(agent))
            (*each)->start(agent);
    agent_emit(agent, (struct caucus_event){CAUCUS_EVENT_STARTED, .status = reason});
}

static void on_farewell_done(void *context, const struct call_result *result)
{
    struct agent *agent = context;
    if (result->error)
        agent_log_failure(agent, "on_stop failed", result);
    agent->farewell = nullptr;
    agent_review(agent);
}

static void retire_version(struct agent *agent, const char *reason)
{
    double limit = fmax(agent->worker->config->grace, REQUEST_GRACE_SECONDS);
    script_retire(agent->script);
    agent->farewell = call_with_reason(agent, (struct call_request){"on_stop", .time_limit = limit},
                                       reason, on_farewell_done);
}

static void free_idle_versions(struct agent *agent)
{
    for (GSList **link = &agent->old_scripts; *link;) {
        if (script_idle((*link)->data)) {
            script_free((*link)->data);
            *link = g_slist_delete_link(*link, *link);
        } else {
            link = &(*link)->next;
        }
    }
}

/* Reloading */

static const char *lost_handler(const struct agent *agent, const struct script *fresh)
{
    for (const char *const *name = agent->handlers; *name; name++)
        if (script_has(agent->script, *name) && !script_has(fresh, *name))
            return *name;
    return nullptr;
}

static void set_rejection(struct agent *agent, const char *message)
{
    agent->worker->counts.outdated += (message != nullptr) - (agent->rejection != nullptr);
    g_free(agent->rejection);
    agent->rejection = g_strdup(message);
}

static void reject(struct agent *agent, const struct caucus_error *why, const char *traceback)
{
    agent->worker->counts.rejections++;
    set_rejection(agent, why->message);
    agent_log_failure(agent, "reload failed, so the old version stays",
                      &(struct call_result){.error = why, .traceback = traceback});
    agent_emit(agent, (struct caucus_event){CAUCUS_EVENT_REJECTED, .message = why->message});
}

static void reload(struct agent *agent)
{
    bool at_once = agent->reload_at_once && agent->revision == program_revision(agent->program);
    agent->reload_wanted = agent->reload_at_once = false;
    timer_stop(agent->worker->loop, &agent->patience);

    struct caucus_error why;
    g_autofree char *traceback = nullptr;
    struct script *fresh = load_version(agent, &why, &traceback);
    if (!fresh) {
        reject(agent, &why, traceback);
        return;
    }
    const char *lost = lost_handler(agent, fresh);
    if (lost && !at_once) {
        agent_log_of_script(agent, CAUCUS_INFO,
                            "%s no longer has %s; waiting %g s in case it is half written",
                            program_name(agent->program), lost, LOST_HANDLER_SECONDS);
        script_free(fresh);
        timer_start(agent->worker->loop, &agent->patience, LOST_HANDLER_SECONDS);
        return;
    }

    script_accept(fresh);
    retire_version(agent, "reload");
    agent->old_scripts = g_slist_prepend(agent->old_scripts, agent->script);
    agent->script = fresh;
    agent->script_started = false;
    agent->version++;
    tell_of_acceptance(agent);
    agent->worker->counts.reloads++;
    set_rejection(agent, nullptr);
    log_write(agent->worker->log, CAUCUS_INFO, agent->id, "reloaded %s (version %u)",
              program_name(agent->program), agent->version);
    agent_review(agent);
}

static void reload_at_once(struct agent *agent)
{
    agent->reload_wanted = agent->reload_at_once = true;
    agent_review(agent);
}

void agent_configure(struct agent *agent, struct program *program, json_t *settings)
{
    bool same_settings = settings == agent->settings || json_equal(settings, agent->settings);
    if (program == agent->program && same_settings)
        return;
    program_ref(program);
    program_unref(agent->program);
    agent->program = program;
    agent->revision = program_revision(program);
    json_decref(agent->settings);
    agent->settings = json_deep_copy(settings);
    reload_at_once(agent);
}

void agent_renew(struct agent *agent)
{
    if (agent->state != AGENT_RUNNING || timer_active(&agent->patience))
        return;
    log_write(agent->worker->log, CAUCUS_WARN, agent->id,
              "the script's memory stays full, so it will be loaded afresh");
    timer_start(agent->worker->loop, &agent->patience,
                backoff_delay(BACKOFF_HANDLER, ++agent->renewals));
}

/* Stopping */

static bool has_requests(struct agent *agent)
{
    for (const struct capability *const *each = capabilities_of(agent); *each; each++)
        if ((*each)->busy && (*each)->busy(agent))
            return true;
    return false;
}

static bool has_deliveries(struct agent *agent)
{
    for (const struct capability *const *each = capabilities_of(agent); *each; each++)
        if ((*each)->delivering && (*each)->delivering(agent))
            return true;
    return false;
}

static bool has_calls(const struct agent *agent)
{
    return agent->old_scripts || !script_idle(agent->script);
}

static void retire_for_good(struct agent *agent)
{
    if (agent->script_started && !agent->script_retired) {
        agent->script_retired = true;
        retire_version(agent, "stop");
    }
}

static void finish_requests(struct agent *agent)
{
    if (agent->state != AGENT_FINISHING_REQUESTS) {
        agent->state = AGENT_FINISHING_REQUESTS;
        agent->requests_end_at = loop_steady(agent->worker->loop) + REQUEST_GRACE_SECONDS;
        retire_for_good(agent); /* a short grace can end before the agent has had a turn */
    }
    bool busy = agent->farewell || has_requests(agent);
    if (busy && loop_steady(agent->worker->loop) < agent->requests_end_at) {
        timer_start(agent->worker->loop, &agent->patience, REQUEST_CHECK_SECONDS);
        return;
    }
    if (has_calls(agent))
        log_write(agent->worker->log, CAUCUS_WARN, agent->id,
                  "calls are still running after --grace (%g s), and are cut short",
                  agent->worker->config->grace);
    agent_emit(agent, (struct caucus_event){.type = CAUCUS_EVENT_STOPPED});
    agent_free(agent);
}

static void finish_calls(struct agent *agent)
{
    retire_for_good(agent);
    if (!has_calls(agent) && !has_deliveries(agent))
        finish_requests(agent);
}

void agent_stop(struct agent *agent)
{
    if (agent_stopping(agent))
        return;
    agent->state = AGENT_FINISHING_CALLS;
    for (const struct capability *const *each = capabilities_of(agent); *each; each++)
        if ((*each)->stop)
            (*each)->stop(agent);
    timer_start(agent->worker->loop, &agent->patience, agent->worker->config->grace);
    agent_review(agent);
}

/* Deciding what comes next */

static bool is_reload_due(const struct agent *agent)
{
    return agent->state == AGENT_RUNNING && agent->script_started && !agent->farewell &&
           (agent->reload_wanted || agent->revision != program_revision(agent->program));
}

static void reload_if_due(struct bulk_job *job)
{
    struct agent *agent = OWNER(job, struct agent, reloading);
    if (!agent->worker->stopping && is_reload_due(agent))
        reload(agent);
}

static void review(struct job *job)
{
    struct agent *agent = OWNER(job, struct agent, review);
    free_idle_versions(agent);
    if (agent->state == AGENT_LOADED || agent->state == AGENT_FINISHING_REQUESTS || agent->farewell)
        return;
    if (!agent->script_started) {
        start_version(agent);
        agent_review(agent); /* behind on_start, which thus begins before it can be retired */
    } else if (agent->state == AGENT_FINISHING_CALLS) {
        finish_calls(agent);
    } else if (is_reload_due(agent)) {
        bulk_job_queue(agent->worker->loop, &agent->reloading);
    }
}

static void on_patience_over(struct timer *timer)
{
    struct agent *agent = OWNER(timer, struct agent, patience);
    if (agent_stopping(agent))
        finish_requests(agent);
    else
        reload_at_once(agent);
}

void agent_review(struct agent *agent)
{
    job_queue(agent->worker->loop, &agent->review);
}

void agent_start(struct agent *agent)
{
    agent->state = AGENT_RUNNING;
    script_accept(agent->script);
    tell_of_acceptance(agent);
    agent_review(agent);
}

/* Creation and destruction */

struct agent *agent_new(struct worker *worker, const struct agent_spec *spec,
                        struct caucus_error *error)
{
    if (!text_is_id(spec->id)) {
        fail(error, CAUCUS_INVALID,
             "an agent's id must be 1 to %d bytes of UTF-8, with no control characters",
             MAX_ID_BYTES);
        return nullptr;
    }
    log_hide(worker->log, spec->token);
    secrets_add_token(worker->host->secrets, spec->token);
    struct agent *agent = g_new(struct agent, 1);
    *agent = (struct agent){
        .worker = worker,
        .id = g_strdup(spec->id),
        .token = g_strdup(spec->token),
        .settings = json_deep_copy(spec->settings), /* a reference would be shared by threads */
        .program = program_ref(spec->program),
        .handlers = spec->handlers ? spec->handlers : worker->host->handlers,
        .bare = spec->bare,
        .inputs = spec->inputs,
        .version = 1,
        .review.run = review,
        .reloading.run = reload_if_due,
        .patience.fire = on_patience_over,
    };
    worker_adopt(worker, agent);
    worker->counts.starting++;

    g_autofree char *traceback = nullptr;
    agent->script = load_version(agent, error, &traceback);
    if (agent->script && (agent->bare || store_claim(agent, error)))
        return agent;
    if (traceback && error)
        fail(error, error->code, "%s\n%s", error->message, traceback);
    agent_free(agent);
    return nullptr;
}

void agent_free(struct agent *agent)
{
    struct worker *worker = agent->worker;
    agent->state = AGENT_FINISHING_REQUESTS; /* so that what ends here starts nothing */
    call_detach(agent->farewell);
    for (GSList *old = agent->old_scripts; old; old = old->next)
        script_free(old->data);
    g_slist_free(agent->old_scripts);
    script_free(agent->script);
    agent->script = nullptr;
    parts_clear(&agent->parts);

    job_cancel(worker->loop, &agent->review);
    bulk_job_cancel(worker->loop, &agent->reloading);
    timer_stop(worker->loop, &agent->patience);
    worker_release(worker, agent);
    program_unref(agent->program);
    json_decref(agent->settings);
    worker->counts.starting -= agent->version == 1 && !agent->script_started;
    set_rejection(agent, nullptr);
    g_free(agent->token);
    g_free(agent->id);
    g_free(agent);
}
