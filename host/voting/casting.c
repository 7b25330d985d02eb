/* The step of an election that sends the ballot, until the service has settled it. */
#include "core/backoff.h"
#include "core/json.h"
#include "voting/documents.h"
#include "voting/election.h"

/* A task starts a moment after its invitation leaves. */
constexpr struct backoff NOT_ACTIVE_YET = {0.004, 5};

static void settle(struct election *election, const char *status, const char *message)
{
    announce_vote(election, status, message);
    election_tell(election, NEWS_VOTE_SETTLED);
    if (election->follower.watch) /* ours may have been the last vote */
        polls_hurry(&election->follower);
}

static void settle_duplicate(struct election *election, const char *message)
{
    const struct agent *agent = election->voter->agent;
    if (!election->maybe_sent)
        log_write(agent->worker->log, CAUCUS_WARN, agent->id,
                  "%s already has a vote under this id that the journal does not know of; "
                  "another process may be using this id",
                  election->task_id);
    settle(election, "duplicate", message);
}

static void try_again(struct election *election, enum verdict verdict, const struct reply *reply,
                      const char *message)
{
    struct station *station = election->voter->station;
    if (election->report) {
        if (report_counts_vote(election->report, election->vote_id.text))
            settle(election, "qualified", "accepted");
        else
            settle(election, "refused", "the task completed before the vote was accepted");
        return;
    }
    if (verdict != VERDICT_UNKNOWN) {
        election->doubted_since = 0;
    } else if (election_doubt(election)) {
        settle(election, "refused", message);
        return;
    }

    election->failures++;
    station->counts.retries++;
    record_setback(election, message);
    if (verdict != VERDICT_NOT_ACTIVE) {
        election->maybe_sent |= reply->maybe_done;
        if ((election->failures & (election->failures - 1)) == 0) /* ever more rarely */
            log_warn_sparingly(station->worker->log, &station->delays, election->voter->agent->id,
                               "the vote in %s has not been accepted yet, and will be retried: %s",
                               election->task_id, message);
    }
    election_pause(election, verdict == VERDICT_NOT_ACTIVE
                                 ? backoff_delay(NOT_ACTIVE_YET, election->failures)
                                 : reply_delay(reply, election->failures));
    if (election->failures > 1) /* the task may be over */
        election_follow(election);
}

static void on_reply(void *context, const struct reply *reply)
{
    struct election *election = context;
    election->request = nullptr;
    election->voter->sending--;
    record_reply(election, reply);

    enum verdict verdict = verdict_of(reply->status, reply->body);
    const char *message = reply->error ? reply->error->message : "the answer was not an acceptance";
    switch (verdict) {
    case VERDICT_QUALIFIED: settle(election, "qualified", "accepted"); break;
    case VERDICT_DISQUALIFIED:
        message = json_text_at(reply->body, "reason");
        settle(election, "disqualified",
               message ? message : "the task's check did not qualify the ballot");
        break;
    case VERDICT_DUPLICATE: settle_duplicate(election, message); break;
    case VERDICT_NOT_A_VOTER: settle(election, "refused", message); break;
    case VERDICT_BROKEN_TASK:
        announce_vote(election, "refused", message);
        election_tell(election, NEWS_HOPELESS);
        break;
    case VERDICT_NOT_ACTIVE:
    case VERDICT_OUTAGE:
    case VERDICT_UNKNOWN: try_again(election, verdict, reply, message); break;
    }
}

void step_send_ballot(struct election *election)
{
    struct voter *voter = election->voter;
    g_autoptr(GString) body = g_string_sized_new(256);
    vote_write(body, election->vote_id.text, election->task_id, voter->agent->id, election->ballot);
    struct question question = {ROUTE_VOTE, .body = body->str};
    struct caucus_error why;
    election->request = client_send(&voter->account->client, &question, on_reply, election, &why);
    if (election->request)
        voter->sending++;
    else /* journalled by a process that had the setting */
        log_write(voter->agent->worker->log, CAUCUS_ERROR, voter->agent->id,
                  "the vote in %s stays pending: %s", election->task_id, why.message);
}
