/* An agent's registration and heartbeats, and prompts as a capability of the host. */
#include "fabric/instance.h"

#include <string.h>

#include "core/bounds.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/survey.h"
#include "fabric/door.h"
#include "fabric/reply.h"

size_t instance_max_payload(const struct instance *instance)
{
    return MIN(nats_max_payload(instance->fabric->nats), MAX_MESSAGE_BYTES);
}

bool instance_can_answer(struct instance *instance, const struct nats_message *request)
{
    if (nats_is_inbox(request->reply))
        return true;
    log_warn_sparingly(instance->fabric->log, &instance->warnings, instance->agent->id,
                       "ignored a request on %s: its reply subject does not start with _INBOX.",
                       request->subject);
    return false;
}

/* Takes `document`. */
static void answer(struct instance *instance, const struct nats_message *request, json_t *document)
{
    g_autofree char *text = json_to_text(document);
    json_decref(document);
    struct nats_outgoing message = {request->reply, .data = text, .length = strlen(text)};
    if (instance_can_answer(instance, request))
        nats_publish(instance->fabric->nats, &message, nullptr);
}

static void on_ping(void *instance, const struct nats_message *request)
{
    answer(instance, request, instance_ping(instance));
}

static void on_info(void *instance, const struct nats_message *request)
{
    answer(instance, request, instance_info(instance));
}

static void on_stats(void *instance, const struct nats_message *request)
{
    answer(instance, request, instance_stats(instance));
}

static void on_status(void *context, const struct nats_message *request)
{
    struct instance *instance = context;
    double began = clock_steady();
    answer(instance, request, instance_status(instance, clock_wall()));
    instance->statuses.requests++;
    instance->statuses.seconds += clock_steady() - began;
}

static void beat(struct timer *timer)
{
    struct instance *instance = OWNER(timer, struct instance, heartbeat);
    double now = clock_wall();
    json_auto_t *status = instance_status(instance, now);
    fabric_publish_signed(instance->fabric, instance->profile.heartbeat_subject, status, now,
                          nullptr);
    nonces_expire(&instance->nonces, now);
    timer_start(instance->fabric->loop, timer, instance->profile.heartbeat);
}

static void set_denied(struct instance *instance, bool denied)
{
    instance->fabric->denied_instances -= instance->denied;
    instance->denied = denied;
    instance->fabric->denied_instances += denied;
}

/* The client has logged a denial. Heartbeats would only draw callers to an agent that is deaf. */
static void announce(struct instance *instance)
{
    instance->announced = true;
    set_denied(instance, nats_is_denied(instance->door));
    if (instance->denied) {
        timer_stop(instance->fabric->loop, &instance->heartbeat);
        return;
    }
    beat(&instance->heartbeat);
    log_write(instance->fabric->log, CAUCUS_INFO, instance->agent->id, "taking prompts at %s",
              instance->profile.address);
}

static void on_changed(struct nats_watcher *watcher)
{
    struct instance *instance = OWNER(watcher, struct instance, watcher);
    const struct nats *nats = instance->fabric->nats;
    if (!nats_is_up(nats)) {
        instance->announced = false;
        set_denied(instance, false);
        replies_interrupt(instance);
    } else if (instance->door && !instance->announced && nats_is_ready(nats)) {
        announce(instance);
    }
}

static void listen_at(struct instance *instance, const char *subject, const char *queue,
                      nats_receiver *receive)
{
    g_ptr_array_add(instance->subscriptions,
                    nats_subscribe(instance->fabric->nats, subject, queue, receive, instance));
}

/* Asked of all services, of all agents, or of this one. */
static void answer_discovery(struct instance *instance, const char *all, nats_receiver *receive)
{
    g_autofree char *agents = g_strconcat(all, ".agents", nullptr);
    g_autofree char *own = g_strconcat(agents, ".", instance->id.text, nullptr);
    listen_at(instance, all, nullptr, receive);
    listen_at(instance, agents, nullptr, receive);
    listen_at(instance, own, nullptr, receive);
}

static void unsubscribe(void *subscription)
{
    nats_unsubscribe(subscription);
}

static void advertise(struct instance *instance)
{
    instance->subscriptions = g_ptr_array_new_with_free_func(unsubscribe);
    listen_at(instance, instance->profile.status_subject, QUEUE_GROUP, on_status);
    answer_discovery(instance, "$SRV.PING", on_ping);
    answer_discovery(instance, "$SRV.INFO", on_info);
    answer_discovery(instance, "$SRV.STATS", on_stats);
    /* Last, so that no other denial hides this one's. */
    instance->door = nats_subscribe(instance->fabric->nats, instance->profile.address, QUEUE_GROUP,
                                    door_receive, instance);
}

static void withdraw(struct instance *instance)
{
    if (instance->door)
        nats_drain(g_steal_pointer(&instance->door), reply_too_late);
    g_clear_pointer(&instance->subscriptions, g_ptr_array_unref);
    instance->announced = false;
    set_denied(instance, false);
    timer_stop(instance->fabric->loop, &instance->heartbeat);
}

static void *create(void *owner)
{
    struct agent *agent = owner;
    struct instance *instance = g_new(struct instance, 1);
    *instance = (struct instance){.agent = agent,
                                  .fabric = fabric_of(agent->worker, nullptr),
                                  .id = random_id(),
                                  .started_at = clock_wall(),
                                  .replies = g_hash_table_new(nullptr, nullptr),
                                  .heartbeat.fire = beat,
                                  .watcher.changed = on_changed};
    instance->fabric->instances++;
    nats_watch(instance->fabric->nats, &instance->watcher);
    return instance;
}

static void destroy(void *part)
{
    struct instance *instance = part;
    withdraw(instance);
    nats_cancel(instance->confirming);
    nats_unwatch(instance->fabric->nats, &instance->watcher);
    instance->fabric->instances--;
    replies_abandon(instance);
    g_hash_table_destroy(instance->replies);
    nonces_clear(&instance->nonces);
    profile_clear(&instance->profile);
    g_free(instance);
}

static const struct part_type instance_type = {create, destroy};

struct instance *instance_find(const struct agent *agent)
{
    return parts_find(&agent->parts, &instance_type);
}

/* The capability */

/* A rehearsal, such as `caucus elect`, has no NATS and leaves on_prompt unused. */
static bool takes_prompts(const struct agent *agent, const struct script *script)
{
    return script_has(script, PROMPT_HANDLER) && !agent->worker->config->local_bus;
}

static bool admit(struct agent *agent, const struct script *script, struct caucus_error *error)
{
    if (!takes_prompts(agent, script))
        return true;
    if (!agent->worker->config->nats_url)
        return fail(error, CAUCUS_INVALID, "%s has " PROMPT_HANDLER ", so it needs NATS_URL",
                    program_name(agent->program));
    struct profile profile;
    bool good = profile_read(&profile, agent, error);
    profile_clear(&profile);
    return good;
}

static void stop(struct agent *agent)
{
    struct instance *instance = instance_find(agent);
    if (instance)
        withdraw(instance);
}

/* What a lost connection held is gone, so a failure ends the wait too. */
static void on_confirmed(void *context, const struct nats_message *, const struct caucus_error *)
{
    struct instance *instance = context;
    instance->confirming = nullptr;
    agent_review(instance->agent);
}

/* A reply can take far longer to leave than closing the connection allows. */
static bool delivering(struct agent *agent)
{
    struct instance *instance = instance_find(agent);
    if (instance && instance->unconfirmed && !instance->confirming) {
        instance->unconfirmed = false;
        instance->confirming = nats_flush(instance->fabric->nats, on_confirmed, instance);
    }
    return instance && instance->confirming;
}

static bool busy(struct agent *agent)
{
    const struct instance *instance = instance_find(agent);
    return instance && nats_is_draining(instance->fabric->nats);
}

static void start(struct agent *agent)
{
    if (!takes_prompts(agent, agent->script)) {
        stop(agent);
        return;
    }
    struct profile profile;
    if (!profile_read(&profile, agent,
                      nullptr)) { /* changed since admit; a reload will refuse it */
        profile_clear(&profile);
        return;
    }
    struct instance *instance = agent_part(agent, &instance_type);
    if (g_strcmp0(profile.address, instance->profile.address) != 0)
        withdraw(instance);
    profile_clear(&instance->profile);
    instance->profile = profile;
    if (!instance->door)
        advertise(instance);
}

static void describe_agent(struct agent *agent, struct survey *survey)
{
    const struct instance *instance = instance_find(agent);
    if (instance && instance->denied)
        survey_remark(survey, "NATS denies it its prompts", true);
    else if (instance && instance->door)
        survey_remark(survey,
                      instance->announced ? "takes prompts" : "waits for NATS to take prompts",
                      false);
}

const struct capability fabric_capability = {
    .handlers = (const char *const[]){PROMPT_HANDLER, nullptr},
    .admit = admit,
    .start = start,
    .stop = stop,
    .delivering = delivering,
    .busy = busy,
    .describe = fabric_describe,
    .describe_agent = describe_agent,
};
