#include "testing/rig.h"

#include <math.h>
#include <string.h>

#include "core/host.h"
#include "core/json.h"
#include "voting/ballot.h"
#include "voting/rehearsal.h"

/* Times this close are the same time, spelt with different rounding. */
constexpr double ROUNDING = 1e-6;
/* Time creeps by this much in each turn while a program runs, or a script never waits for time. */
constexpr double CREEP_SECONDS = 0.001;
enum { MOST_SPINS = 10000 };

static void on_log(void *context, const struct caucus_log_record *record)
{
    const struct rig *rig = context;
    g_string_append_printf(rig->log, "%s: %s\n", log_level_names[record->level], record->message);
    if (record->traceback)
        g_string_append_printf(rig->log, "%s\n", record->traceback);
}

static void on_output(void *context, const char *, const char *text, size_t length)
{
    g_string_append_len(((struct rig *)context)->output, text, (gssize)length);
}

void rig_init(struct rig *rig)
{
    rig->log = g_string_new(nullptr);
    rig->output = g_string_new(nullptr);
    rig->scratch = g_string_new(nullptr);
    rig->borrowed = json_array();
    rig->config = caucus_config_new();
    rig->config->log_level = CAUCUS_DEBUG;
    rig->config->throwaway_state = rig->config->fixed_scripts = rig->config->local_bus = true;
    caucus_config_set(rig->config, "voting-url", RIG_SERVICE, nullptr);
    exchanges_init(rig);
}

bool rig_open(struct rig *rig, double wall, struct caucus_error *error)
{
    struct caucus_callbacks callbacks = {on_log, on_output, .context = rig};
    rig->host = caucus_new(g_steal_pointer(&rig->config), &callbacks, error);
    if (!rig->host)
        return false;
    rig->worker = host_first_worker(rig->host);
    loop_hold_time(rig->worker->loop, wall);
    return rig_agent(rig, error) != nullptr;
}

/* Ending a script runs its __close handlers, which need the guard as any script code does. */
static void free_agents(void *data)
{
    struct worker *worker = data;
    while (worker->agents.head)
        agent_free(worker->agents.head->data);
}

void rig_clear(struct rig *rig)
{
    if (!rig->log)
        return;
    if (rig->host)
        worker_call(rig->worker, free_agents, rig->worker);
    caucus_free(rig->host);
    caucus_config_free(rig->config);
    g_free(rig->path);
    g_free(rig->id);
    json_decref(rig->settings);
    json_decref(rig->value);
    json_decref(rig->invitation);
    json_decref(rig->borrowed);
    g_string_free(rig->log, TRUE);
    g_string_free(rig->output, TRUE);
    g_string_free(rig->scratch, TRUE);
    *rig = (struct rig){};
}

struct agent *rig_agent(struct rig *rig, struct caucus_error *error)
{
    struct agent *agent = g_queue_peek_head(&rig->worker->agents);
    if (agent && !agent_stopping(agent))
        return agent;
    worker_call(rig->worker, free_agents,
                rig->worker); /* a stub's error may have cut a stop short */
    return rehearsal_load(rig->host, rig->path, rig->id, rig->settings, error);
}

/* Calls */

static void take_ballot(struct rig *rig, const struct call_result *result)
{
    struct notice invitation;
    notice_read(rig->invitation, &invitation, nullptr);
    g_autofree char *ballot = nullptr;
    if (ballot_from_result(result, invitation.info, &ballot, &rig->error) && ballot)
        rig->value = json_parse(ballot, strlen(ballot), &rig->error);
}

static void on_call_ended(void *context, const struct call_result *result)
{
    struct rig *rig = context;
    rig->call = nullptr;
    if (result->error)
        rig->error = *result->error;
    else if (rig->choosing)
        take_ballot(rig, result);
    else
        rig->value = json_incref(result->value);
}

static void forget_call(struct rig *rig)
{
    call_detach(g_steal_pointer(&rig->call));
    json_decref(g_steal_pointer(&rig->value));
    rig->error.code = CAUCUS_OK;
}

void rig_call(struct rig *rig, struct agent *agent, const struct call_request *request)
{
    forget_call(rig);
    rig->choosing = false;
    rig->call = script_call(agent->script, request, on_call_ended, rig);
}

bool rig_invite(struct rig *rig, struct agent *agent, json_t *invitation,
                struct caucus_error *error)
{
    forget_call(rig);
    json_decref(rig->invitation);
    rig->invitation = invitation;
    rig->choosing = true;
    struct notice notice;
    notice_read(invitation, &notice, nullptr);
    rig->call = rehearsal_choose(agent, &notice, on_call_ended, rig, error);
    return rig->call != nullptr;
}

/* Running */

struct run {
    struct rig *rig;
    enum goal goal;
    double limit;
};

static bool reached(const struct run *run)
{
    switch (run->goal) {
    case GOAL_TIME: break;
    case GOAL_CALL_ENDED: return !run->rig->call;
    case GOAL_AGENT_GONE: return run->rig->worker->agents.length == 0;
    }
    return false;
}

static void note_descriptor(uv_handle_t *handle, void *found)
{
    *(bool *)found |= handle->type == UV_POLL && uv_is_active(handle);
}

/* With no network, only a program that the script started can have a descriptor watched. */
static bool program_runs(struct loop *loop)
{
    bool found = false;
    uv_walk(loop_uv(loop), note_descriptor, &found);
    return found;
}

/* When something next happens. A busy loop has more to do now. */
static double next_moment(struct rig *rig, bool busy)
{
    struct loop *loop = rig->worker->loop;
    double now = loop_steady(loop), next = busy ? now : loop_next_due(loop);
    if (next < now + ROUNDING)
        return rig->spins > MOST_SPINS ? now + CREEP_SECONDS : next;
    rig->spins = 0;
    if (!program_runs(loop))
        return next;
    g_usleep((gulong)(CREEP_SECONDS * G_USEC_PER_SEC));
    return fmin(next, now + CREEP_SECONDS);
}

static void run_loop(void *data)
{
    const struct run *run = data;
    struct rig *rig = run->rig;
    struct loop *loop = rig->worker->loop;
    while (rig->unanswered.length == 0) {
        bool busy = loop_turn(loop);
        rig->spins++;
        if (rig->unanswered.length > 0 || (reached(run) && (!busy || rig->spins > MOST_SPINS)))
            return;
        double next = next_moment(rig, busy);
        if (next > run->limit + ROUNDING) {
            loop_skip_to(loop, run->limit);
            return;
        }
        loop_skip_to(loop, next);
    }
}

struct exchange *rig_run(struct rig *rig, enum goal goal, double limit)
{
    worker_call(rig->worker, run_loop, &(struct run){rig, goal, limit});
    return list_shift(&rig->unanswered);
}
