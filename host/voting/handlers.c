/* The steps of an election that call the script: choose, on_vote and on_result. */
#include <string.h>

#include "core/backoff.h"
#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "voting/election.h"
#include "voting/waits.h"

/* More wait in line, as bytes rather than as Lua tables. */
enum { MAX_CHOOSING = 1024 };

/* Tries again after a reload, a restart or a slow backoff, whichever comes first. */
static void note_failure(struct election *election, const char *handler,
                         enum caucus_event_type type, const struct call_result *result)
{
    struct voter *voter = election->voter;
    const struct agent *agent = voter->agent;
    if (agent_stopping(agent) && result->error->code == CAUCUS_CANCELLED)
        return;
    record_setback(election, result->error->message);
    g_autofree char *what =
        g_strdup_printf("%s failed for %s, which stays pending", handler, election->task_id);
    agent_log_repeated_failure(agent, &voter->failures, what, result);
    agent_emit(agent, (struct caucus_event){type, .task_id = election->task_id,
                                            .message = result->error->message});
    bool replaced = election->version != agent->version;
    election_queue(election, &voter->stalled);
    election_pause(election, replaced ? 0 : backoff_delay(BACKOFF_HANDLER, ++election->failures));
}

/* choose */

void end_choosing(struct election *election)
{
    struct voter *voter = election->voter;
    election->call = nullptr;
    message_end_reading(election->invitation);
    voter->choosing--;
    if (voter->in_line.head)
        job_queue(voter->station->worker->loop, &voter->call_next);
}

void call_next_in_line(struct job *job)
{
    struct voter *voter = OWNER(job, struct voter, call_next);
    if (!voter->in_line.head || voter->choosing == MAX_CHOOSING)
        return;
    election_retry(voter->in_line.head->data);
    job_queue(voter->station->worker->loop, job);
}

static void on_chosen(void *context, const struct call_result *result)
{
    struct election *election = context;
    struct call_result outcome = *result;
    struct caucus_error why;
    char *ballot = nullptr;
    struct notice notice;
    message_notice(election->invitation, &notice, nullptr);
    if (!result->error && !ballot_from_result(result, notice.info, &ballot, &why))
        outcome.error = &why;
    end_choosing(election);

    if (outcome.error) {
        if (!result->error) /* the call itself went well */
            survey_note_failure(election->voter->station->worker, "choose");
        note_failure(election, "choose", CAUCUS_EVENT_CHOOSE_FAILED, &outcome);
        election_follow(election); /* the task may complete without this vote */
    } else if (!ballot) {
        announce_vote(election, "abstained", "no vote was sent");
        election_tell(election, NEWS_ABSTENTION);
    } else {
        election_choose(election, ballot);
    }
}

struct call *call_choose(struct agent *agent, const struct notice *invitation, call_done *done,
                         void *context)
{
    json_auto_t *custom = invitation->custom ? json_incref(invitation->custom) : json_object();
    struct call_request request = {"choose", .arguments = {invitation->info, custom},
                                   .time_limit = agent->worker->config->time_limit,
                                   .wants_value = true};
    return script_call(agent->script, &request, done, context);
}

void step_choose(struct election *election)
{
    struct voter *voter = election->voter;
    struct agent *agent = voter->agent;
    if (agent_stopping(agent))
        return;
    if (!script_has(agent->script, "choose")) {
        election_queue(election, &voter->stalled);
        election_follow(election);
        return;
    }
    if (voter->choosing == MAX_CHOOSING) {
        election_queue(election, &voter->in_line);
        return;
    }

    struct notice notice;
    message_begin_reading(election->invitation);
    message_notice(election->invitation, &notice, nullptr); /* it was checked on arrival */
    record_invitation(election, notice.info);
    voter->choosing++;
    election->version = agent->version;
    election->call = call_choose(agent, &notice, on_chosen, election);
    call_hurry(election->call); /* a quick answer spares the journal the invitation */
}

/* on_vote */

static void on_announced(void *context, const struct call_result *result)
{
    struct election *election = context;
    election->announcement = nullptr;
    if (result->error && result->error->code == CAUCUS_CANCELLED)
        return;
    if (result->error)
        agent_log_failure(election->voter->agent, "on_vote failed", result);
    if (election->phase == PHASE_CAST)
        election_save(election);
}

void announce_vote(struct election *election, const char *status, const char *message)
{
    const struct agent *agent = election->voter->agent;
    bool counted = strcmp(status, "qualified") == 0;
    bool lost = strcmp(status, "refused") == 0 || strcmp(status, "disqualified") == 0;
    record_vote(election, status, message);
    if (counted)
        log_write(agent->worker->log, CAUCUS_INFO, agent->id, "voted in %s: %.200s",
                  election->task_id, election->ballot);
    else
        log_write(agent->worker->log, lost ? CAUCUS_WARN : CAUCUS_INFO, agent->id,
                  "vote in %s %s: %s", election->task_id, status, message);
    agent_emit(agent, (struct caucus_event){CAUCUS_EVENT_VOTE, nullptr, election->task_id, status,
                                            message, election->ballot});

    bool heard = script_has(agent->script, "on_vote") && agent->state != AGENT_FINISHING_REQUESTS;
    if (!heard && !election->awaiting.head)
        return;
    json_auto_t *outcome =
        json_pack("{s:s, s:o}", "status", status, "message", json_lossy_string(message));
    json_auto_t *task_id = json_string(election->task_id);
    waits_answer_vote(election, outcome);
    struct call_request request = {
        "on_vote", {task_id, outcome}, .time_limit = agent->worker->config->time_limit};
    if (heard)
        election->announcement = script_call(agent->script, &request, on_announced, election);
}

/* on_result */

static void finish_delivery(struct election *election)
{
    const struct agent *agent = election->voter->agent;
    if (log_wants(agent->worker->log, CAUCUS_INFO)) {
        const json_t *winners = json_object_get(election->report, "winners");
        g_autofree char *text = json_to_text(winners ? winners : json_null());
        log_write(agent->worker->log, CAUCUS_INFO, agent->id, "%s is decided; winners: %.200s",
                  election->task_id, text);
    }
    if (agent->worker->host->callbacks.event) {
        g_autofree char *report = json_to_text(election->report);
        agent_emit(agent, (struct caucus_event){CAUCUS_EVENT_RESULT, .task_id = election->task_id,
                                                .json = report});
    }
    election_tell(election, NEWS_DELIVERED);
}

static void on_delivered(void *context, const struct call_result *result)
{
    struct election *election = context;
    election->call = nullptr;
    if (result->error)
        note_failure(election, "on_result", CAUCUS_EVENT_RESULT_FAILED, result);
    else
        finish_delivery(election);
}

void step_deliver(struct election *election)
{
    struct agent *agent = election->voter->agent;
    if (agent_stopping(agent))
        return;
    if (!script_has(agent->script, "on_result")) {
        finish_delivery(election);
        return;
    }
    /* Counted before it is made, so that one cut short by a crash is counted too. */
    election->attempt_counted = !election->attempt_counted;
    if (election->attempt_counted) {
        election->attempts++;
        election_save(election);
        return;
    }
    json_auto_t *task_id = json_string(election->task_id);
    json_auto_t *attempt = json_integer(election->attempts);
    struct call_request request = {"on_result", .arguments = {task_id, election->report, attempt}};
    election->version = agent->version;
    election->call = script_call(agent->script, &request, on_delivered, election);
}
