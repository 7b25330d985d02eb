/* An agent as a quorum-rs worker, and deliberation as a capability of the host. */
#include "deliberation/member.h"

#include <stdarg.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "deliberation/deliberation.h"
#include "deliberation/describe.h"

enum { MANIFESTS_AT_ONCE = 64, MAX_NAME_BYTES = 128 };

static const struct caucus_config *config_of(const struct member *member)
{
    return member->agent->worker->config;
}

bool member_publish(struct member *member, json_t *message, struct caucus_error *error,
                    const char *subject_format, ...)
{
    va_list arguments;
    va_start(arguments, subject_format);
    g_autofree char *subject = g_strdup_vprintf(subject_format, arguments);
    va_end(arguments);
    g_autofree char *text = message ? json_to_text(message) : g_strdup("");
    json_decref(message);
    return nats_publish(member->nats,
                        &(struct nats_outgoing){subject, .data = text, .length = strlen(text)},
                        error);
}

void member_discard(struct member *member, const struct nats_message *message, const char *why)
{
    log_warn_sparingly(member->agent->worker->log, &member->warnings, member->agent->id,
                       "ignored a malformed message on %.200s: %s", message->subject, why);
    record_outcome(member, TASK_MALFORMED);
    jetstream_acknowledge(member->nats, message->reply, JETSTREAM_ACK);
}

static json_t *timestamp_now()
{
    return json_sprintf("%sZ", clock_format(clock_wall()).text);
}

/* Heartbeats */

/* The orchestrator gives work to whoever beats, so an agent that could take none keeps quiet. */
static void beat(struct timer *timer)
{
    struct member *member = OWNER(timer, struct member, heartbeat);
    struct agent *agent = member->agent;
    const struct assignment *current = g_queue_peek_tail(&member->assignments);
    if (!member->tasks.ready && !current)
        return;
    timer_start(agent->worker->loop, timer, config_of(member)->nsed_heartbeat);
    json_int_t uptime = (json_int_t)(loop_steady(agent->worker->loop) - member->started_at);
    json_t *message =
        json_pack("{s:s, s:s, s:s, s:s, s:I, s:o, s:s*, s:I, s:I}", "agent_id", agent->id, "status",
                  current ? "busy" : "idle", "model_name", "lua", "provider_id", "caucus",
                  "uptime_secs", uptime, "timestamp", timestamp_now(), "current_job",
                  current ? current->job : nullptr, "tasks_completed",
                  (json_int_t)member->completed, "tasks_failed", (json_int_t)member->failed);
    member_publish(member, message, nullptr, "%s.agent.heartbeat.%s",
                   config_of(member)->nsed_api_prefix, agent->id);
}

/* The first beat waits for the manifests' consumer, which sees only those sent after it is made. */
static void on_puller_changed(struct member *member, const struct puller *puller)
{
    struct agent *agent = member->agent;
    if (puller->problem) {
        log_warn_sparingly(agent->worker->log, &member->warnings, agent->id,
                           "cannot pull %s from the stream %s, and will keep trying: %s",
                           puller->filter, puller->stream, puller->problem);
        member->announced &= puller != &member->tasks;
    }
    if (!member->tasks.ready || !(member->manifests.ready || member->manifests.problem))
        return;
    beat(&member->heartbeat);
    if (!member->announced)
        log_write(agent->worker->log, CAUCUS_INFO, agent->id,
                  "taking deliberation tasks from the stream %s", puller->stream);
    member->announced = true;
}

/* Manifests */

static void accept_job(struct member *member, const char *job)
{
    const char *id = member->agent->id;
    member_publish(member,
                   json_pack("{s:s, s:s, s:o}", "agent_id", id, "status", "Accepted", "timestamp",
                             timestamp_now()),
                   nullptr, "%s.jobs.ack.%s.%s", config_of(member)->nsed_api_prefix, job, id);
    member_publish(
        member,
        json_pack("{s:s, s:s, s:s}", "agent_id", id, "status", "Online", "role", "Generalist"),
        nullptr, "%s.%s.result.event.agent_accepted", config_of(member)->nsed_prefix, job);
}

static void on_manifest(struct puller *puller, const struct nats_message *message, struct receipt)
{
    struct member *member = OWNER(puller, struct member, manifests);
    json_auto_t *manifest = json_parse(message->data, message->length, nullptr);
    const char *job = json_text_at(manifest, "job_id");
    const json_t *agents = json_object_get(manifest, "agents");
    if (!job || !nats_is_token(job) || !json_is_array(agents)) {
        member_discard(member, message, "a manifest is JSON with a job_id and a list of agents");
        return;
    }
    if (json_array_has(agents, member->agent->id)) {
        accept_job(member, job);
        record_acceptance(member, job, manifest);
    }
    jetstream_acknowledge(member->nats, message->reply, JETSTREAM_ACK);
}

static unsigned room_for_manifests(struct puller *)
{
    return MANIFESTS_AT_ONCE;
}

static void on_manifests_changed(struct puller *puller)
{
    on_puller_changed(OWNER(puller, struct member, manifests), puller);
}

/* Tasks */

static void on_task(struct puller *puller, const struct nats_message *message,
                    struct receipt receipt)
{
    assignment_receive(OWNER(puller, struct member, tasks), message, receipt);
}

static unsigned room_for_tasks(struct puller *puller)
{
    const struct member *member = OWNER(puller, struct member, tasks);
    unsigned most = config_of(member)->nsed_max_tasks;
    return most - MIN(member->assignments.length, most);
}

static void on_tasks_changed(struct puller *puller)
{
    struct member *member = OWNER(puller, struct member, tasks);
    LIST_EACH(link, &member->assignments) /* answers may have waited for NATS */
        assignment_report(link->data);
    on_puller_changed(member, puller);
}

/* The part */

static const char *keep(struct member *member, const char *first, const char *second,
                        const char *third)
{
    g_autofree char *name = g_strconcat(first, second, third, nullptr);
    return g_string_chunk_insert(member->names, name);
}

static void prepare_pullers(struct member *member)
{
    const struct caucus_config *config = config_of(member);
    const char *id = member->agent->id;
    struct puller common = {member->nats, member->agent->worker->loop,
                            .stream = config->nsed_stream};
    member->tasks = member->manifests = common;

    member->tasks.name = keep(member, "agent_", id, nullptr);
    member->tasks.filter =
        keep(member, keep(member, config->nsed_prefix, ".*.task.", id), ".*", nullptr);
    member->tasks.deliver_policy = "all";
    member->tasks.room = room_for_tasks;
    member->tasks.receive = on_task;
    member->tasks.changed = on_tasks_changed;

    member->manifests.name = keep(member, "manifest_watcher_", id, nullptr);
    member->manifests.filter = keep(member, config->nsed_api_prefix, ".jobs.manifest.>", nullptr);
    member->manifests.deliver_policy = "new";
    member->manifests.room = room_for_manifests;
    member->manifests.receive = on_manifest;
    member->manifests.changed = on_manifests_changed;
}

static void *create(void *owner)
{
    struct agent *agent = owner;
    struct nats *nats = nats_shared(agent->worker, nullptr);
    struct member *member = g_new(struct member, 1);
    *member = (struct member){.agent = agent,
                              .nats = nats,
                              .ledger = {.agent = agent, .nats = nats},
                              .names = g_string_chunk_new(MAX_NAME_BYTES),
                              .heartbeat.fire = beat,
                              .started_at = loop_steady(agent->worker->loop)};
    prepare_pullers(member);
    record_member(member);
    return member;
}

static void stop_listening(struct member *member)
{
    member->listening = member->announced = false;
    puller_stop(&member->tasks);
    puller_stop(&member->manifests);
}

static void destroy(void *part)
{
    struct member *member = part;
    stop_listening(member);
    LIST_EACH(link, &member->assignments)
        assignment_give_back(link->data);
    timer_stop(member->agent->worker->loop, &member->heartbeat);
    g_string_chunk_free(member->names);
    g_free(member);
}

static const struct part_type member_type = {create, destroy};

struct member *member_find(const struct agent *agent)
{
    return parts_find(&agent->parts, &member_type);
}

/* The capability */

/* These go into subjects, and into the names of consumers and buckets. */
static bool check_name(const char *what, const char *name, struct caucus_error *error)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");
    return (!name[length] && length <= MAX_NAME_BYTES) ||
           fail(error, CAUCUS_INVALID,
                "to deliberate, %s ('%s') must be at most %d ASCII letters, digits, - and _", what,
                name, MAX_NAME_BYTES);
}

static bool admit(struct agent *agent, const struct script *script, struct caucus_error *error)
{
    const struct caucus_config *config = agent->worker->config;
    const char *name = program_name(agent->program);
    if (!script_deliberates(script) || config->local_bus)
        return true;
    if (!config->nats_url)
        return fail(error, CAUCUS_INVALID,
                    "%s has propose or evaluate, so it needs NATS_URL. To try it with no servers, "
                    "run: caucus deliberate %s --task TEXT",
                    name, name);
    return check_name("the agent's id", agent->id, error) &&
           check_name("--nsed-stream", config->nsed_stream, error) &&
           check_name("--nsed-prefix", config->nsed_prefix, error) &&
           check_name("--nsed-api-prefix", config->nsed_api_prefix, error);
}

static void stop(struct agent *agent)
{
    struct member *member = member_find(agent);
    if (member)
        stop_listening(member);
}

static void start(struct agent *agent)
{
    if (!script_deliberates(agent->script) || agent->worker->config->local_bus) {
        stop(agent);
        return;
    }
    struct member *member = agent_part(agent, &member_type);
    member->listening = true;
    puller_start(&member->manifests);
    puller_start(&member->tasks);
}

const struct capability deliberation_capability = {
    .handlers = action_names,
    .admit = admit,
    .start = start,
    .stop = stop,
    .describe = describe_deliberations,
    .describe_agent = describe_member,
};
