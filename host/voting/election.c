#include "voting/election.h"

#include <string.h>

#include "core/clock.h"
#include "voting/documents.h"
#include "voting/records.h"
#include "voting/waits.h"

#define LONGEST_TASK_DAYS 30
enum { DOUBT_SECONDS = 5 * MINUTE };

static struct loop *loop_of(const struct election *election)
{
    return election->voter->station->worker->loop;
}

void election_queue(struct election *election, GQueue *queue)
{
    if (election->queue)
        list_remove(election->queue, &election->queue_link);
    election->queue = queue;
    if (queue)
        list_append(queue, &election->queue_link, election);
}

void election_pause(struct election *election, double seconds)
{
    timer_start(loop_of(election), &election->retry, seconds);
}

static void end_pause(struct election *election)
{
    timer_stop(loop_of(election), &election->retry);
    election_queue(election, nullptr);
}

bool election_doubt(struct election *election)
{
    if (election->doubted_since == 0)
        election->doubted_since = loop_steady(loop_of(election));
    return loop_steady(loop_of(election)) - election->doubted_since > DOUBT_SECONDS;
}

void election_save(struct election *election)
{
    journal_save(election->voter->station->journal, &election->record);
}

/* Moving on */

/* A choose that is still running finishes, but is no longer heard. */
static void leave_step(struct election *election)
{
    call_detach(election->call);
    if (election->call && election->phase == PHASE_INVITED)
        end_choosing(election);
    election->call = nullptr;
    if (election->request)
        election->voter->sending--;
    request_cancel(g_steal_pointer(&election->request));
    end_pause(election);
    election->failures = 0;
    g_clear_pointer(&election->setback, g_free);
    election->doubted_since = 0;
}

static void enter(struct election *election, enum phase phase)
{
    bool settled = election->phase == PHASE_CHOSEN && phase == PHASE_CAST;
    leave_step(election);
    election->phase = phase;
    if (phase > PHASE_INVITED)
        g_clear_pointer(&election->invitation, message_release);
    if (phase > PHASE_CHOSEN)
        g_clear_pointer(&election->ballot, g_free);
    if (phase > PHASE_CAST)
        polls_unfollow(&election->follower);
    if (phase == PHASE_DECIDED) { /* so that the phase and its first attempt are one write */
        election->attempts++;
        election->attempt_counted = true;
    }
    /* Until a settled vote is saved, a restart sends it again, and on_vote hears it is on file. */
    if (!settled)
        election_save(election);
    else if (!script_has(election->voter->agent->script, "on_vote"))
        journal_save_soon(election->voter->station->journal, &election->record);
}

/* Takes the phase's step, unless one is under way. */
static void advance(struct election *election)
{
    bool unsaved = journal_pending(&election->record) && phase_step_is_irrevocable(election->phase);
    if (unsaved || election->call || election->request || election->queue ||
        timer_active(&election->retry))
        return;
    switch (phase_step(election->phase)) {
    case STEP_FOLLOW: election_follow(election); break;
    case STEP_CHOOSE: step_choose(election); break;
    case STEP_SEND_BALLOT: step_send_ballot(election); break;
    case STEP_DELIVER: step_deliver(election); break;
    case STEP_FORGET: election_free(election); break;
    }
}

void election_tell(struct election *election, enum news news)
{
    enum phase phase = phase_after(election->phase, news);
    if (election->report)
        phase = phase_after(phase, NEWS_REPORT);
    if (phase != election->phase)
        enter(election, phase);
    advance(election);
}

void election_retry(struct election *election)
{
    end_pause(election);
    advance(election);
}

static void on_pause_over(struct timer *timer)
{
    election_retry(OWNER(timer, struct election, retry));
}

/* What a script was told must outlast a power cut: its watch, and the number of its attempt. A
 * ballot need not, since the service refuses a second one. */
static bool must_outlast_power(const struct election *election)
{
    return election->phase == PHASE_DECIDED || waits_any(election, AWAIT_SAVED);
}

static void write_record(struct journal_entry *entry, struct database *database)
{
    struct election *election = OWNER(entry, struct election, record);
    entry->awaits_disk = must_outlast_power(election);
    records_write_election(database, election);
}

static void on_saved(struct journal_entry *entry)
{
    struct election *election = OWNER(entry, struct election, record);
    waits_answer(election, AWAIT_SAVED, json_true(), nullptr);
    advance(election);
}

/* News */

void election_invite(struct election *election, struct message *invitation)
{
    if (election->phase >= PHASE_INVITED)
        return;
    enter(election, phase_after(election->phase, NEWS_INVITATION));
    election->invitation = message_hold(invitation);
    advance(election);
}

void election_choose(struct election *election, char *ballot)
{
    election->ballot = ballot;
    election->vote_id = vote_id_new();
    election_tell(election, NEWS_BALLOT);
}

void election_hint(struct election *election)
{
    if (election->phase == PHASE_RUMOURED && !election->recorded)
        election_save(election);
    election_follow(election);
    if (election->follower.watch)
        polls_hurry(&election->follower);
}

/* Following the task */

void election_follow(struct election *election)
{
    if (!election->report && election->phase < PHASE_DECIDED &&
        !agent_stopping(election->voter->agent))
        polls_follow(election->voter->account->polls, election->task_id,
                     loop_wall(loop_of(election)) - election->since, &election->follower);
}

static void give_up(struct election *election, const char *why)
{
    const struct agent *agent = election->voter->agent;
    election->dismissed = election->phase == PHASE_RUMOURED;
    log_write(agent->worker->log, election->dismissed ? CAUCUS_DEBUG : CAUCUS_WARN, agent->id,
              "giving up on %s: %s", election->task_id, why);
    if (election->phase == PHASE_CHOSEN)
        announce_vote(election, "refused", why);
    election_tell(election, NEWS_HOPELESS);
}

static void take_report(struct election *election, json_t *report)
{
    const struct agent *agent = election->voter->agent;
    if (election->phase == PHASE_RUMOURED && !report_involves(report, agent->id)) {
        give_up(election, "its report does not mention this agent");
        return;
    }
    if (election->phase == PHASE_INVITED && script_has(agent->script, "choose"))
        log_write(agent->worker->log, CAUCUS_WARN, agent->id,
                  "%s has completed without this agent's vote", election->task_id);
    record_report(election, report);
    election->report = json_incref(report);
    if (election->phase == PHASE_CHOSEN)
        end_pause(election); /* one more try settles the vote */
    election_tell(election, NEWS_REPORT);
}

static void on_told(struct follower *follower, enum finding finding, json_t *report)
{
    struct election *election = OWNER(follower, struct election, follower);
    if (finding == FOUND_COMPLETE)
        take_report(election, report);
    else if (loop_wall(loop_of(election)) - election->since > (double)LONGEST_TASK_DAYS * DAY)
        give_up(election, "it has not completed in " G_STRINGIFY(LONGEST_TASK_DAYS) " days");
    else if (election->phase == PHASE_CHOSEN)
        return; /* the intake's answer decides */
    else if (finding == FOUND_OPEN)
        election->doubted_since = 0;
    else if (election->phase == PHASE_RUMOURED || election_doubt(election))
        give_up(election, "the voting service does not know it");
}

/* Creation and destruction */

struct election *election_new(struct voter *voter, const char *task_id)
{
    size_t size = strlen(task_id) + 1;
    struct election *election = g_malloc(sizeof *election + size);
    *election = (struct election){
        .voter = voter,
        .phase = PHASE_RUMOURED,
        .since = loop_wall(voter->station->worker->loop),
        .record = {.write = write_record, .saved = on_saved},
        .retry.fire = on_pause_over,
        .follower.told = on_told,
    };
    memcpy(election->task_id, task_id, size);
    g_hash_table_insert(voter->elections, election->task_id, election);
    voter->station->counts.pending++;
    return election;
}

void election_free(struct election *election)
{
    journal_withdraw(election->voter->station->journal, &election->record);
    leave_step(election);
    call_detach(election->announcement);
    polls_unfollow(&election->follower);
    g_hash_table_remove(election->voter->elections, election->task_id);
    election->voter->station->counts.pending--;
    message_release(election->invitation);
    json_decref(election->report);
    g_free(election->ballot);
    g_free(election);
}
