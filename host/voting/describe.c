#include "voting/describe.h"

#include <string.h>

#include "core/clock.h"
#include "core/history.h"
#include "tally/summary.h"
#include "voting/election.h"

constexpr char SECTION[] = "Elections";

enum { QUALIFIED, ABSTAINED, DUPLICATE };
static const char *const outcomes[VOTE_OUTCOMES] = {"qualified", "abstained", "duplicate",
                                                    "disqualified", "refused"};

/* Recording */

void record_invitation(struct election *election, const json_t *info)
{
    struct worker *worker = election->voter->station->worker;
    if (history_lacks(worker, SECTION, election->task_id, "title"))
        history_note(worker, SECTION, election->task_id, subject_summary(info));
}

void record_setback(struct election *election, const char *message)
{
    if (history_kept(election->voter->station->worker)) {
        g_free(election->setback);
        election->setback = g_strdup(message);
    }
}

void record_reply(struct election *election, const struct reply *reply)
{
    struct station *station = election->voter->station;
    if (!history_kept(station->worker))
        return;
    station->counts.intake_tried = true;
    g_strlcpy(station->counts.intake_problem, reply->outage ? reply->error->message : "",
              sizeof station->counts.intake_problem);
}

void record_vote(struct election *election, const char *status, const char *message)
{
    struct voting_counts *counts = &election->voter->station->counts;
    struct agent *agent = election->voter->agent;
    unsigned outcome = 0;
    while (outcome < VOTE_OUTCOMES - 1 && strcmp(outcomes[outcome], status) != 0)
        outcome++;
    counts->votes[outcome]++;
    histogram_add(&counts->to_vote, clock_wall() - election->since);
    if (outcome == QUALIFIED || (outcome == DUPLICATE && election->maybe_sent))
        history_note_deed(agent, false, "Voted in %s: %.200s", election->task_id, election->ballot);
    else if (outcome == ABSTAINED)
        history_note_deed(agent, false, "Abstained in %s, as choose asked", election->task_id);
    else
        history_note_deed(agent, true, "Vote in %s %s: %s", election->task_id, status, message);
}

void record_report(struct election *election, const json_t *report)
{
    struct station *station = election->voter->station;
    struct agent *agent = election->voter->agent;
    station->counts.results++;
    histogram_add(&station->counts.to_result, clock_wall() - election->since);
    if (election->phase == PHASE_INVITED && script_has(agent->script, "choose")) {
        station->counts.missed++;
        history_note_deed(agent, true, "%s completed without this agent's vote: %s",
                          election->task_id,
                          election->setback ? election->setback : "choose had not answered");
    }
    if (history_lacks(station->worker, SECTION, election->task_id, "outcome"))
        history_note(station->worker, SECTION, election->task_id, report_summary(report));
}

/* The worker */

static void describe_counts(const struct voting_counts *counts, struct survey *survey)
{
    static const struct metric votes = {"caucus_votes_total", "Votes", "outcome"};
    static const struct metric pending = {"caucus_elections_pending",
                                          .help = "Unfinished elections, summed over agents"};
    static const struct metric retries = {"caucus_vote_retries_total",
                                          .help = "Ballots sent again"};
    static const struct metric missed = {"caucus_votes_missed_total",
                                         .help = "Elections that ended before choose answered"};
    static const struct metric results = {"caucus_results_total", .help = "Results received"};
    static const struct metric to_vote = {"caucus_vote_seconds",
                                          .help = "From invitation to settled vote"};
    static const struct metric to_result = {"caucus_result_seconds",
                                            .help = "From invitation to result"};
    for (unsigned i = 0; i < VOTE_OUTCOMES; i++)
        survey_counter(survey, &votes, outcomes[i], counts->votes[i]);
    survey_gauge(survey, &pending, nullptr, counts->pending);
    survey_counter(survey, &retries, nullptr, counts->retries);
    survey_counter(survey, &missed, nullptr, counts->missed);
    survey_counter(survey, &results, nullptr, counts->results);
    survey_counter(survey, &metric_drops, "voting_notice", counts->drops);
    survey_histogram(survey, &to_vote, &counts->to_vote);
    survey_histogram(survey, &to_result, &counts->to_result);
}

void describe_station(struct worker *worker, struct survey *survey)
{
    const struct station *station = station_find(worker);
    if (!station)
        return;
    describe_counts(&station->counts, survey);
    for (int i = 0; i < BUSES; i++)
        if (station->buses[i])
            bus_describe(station->buses[i], survey);
    if (!station->counts.intake_tried)
        return;
    const struct url *intake = config_service_url(worker->config, SERVICE_INTAKE, nullptr);
    const char *problem = station->counts.intake_problem;
    survey_connection(survey, &(struct link_state){"Voting service", intake->text,
                                                   .problem = *problem ? problem : nullptr});
}

/* An agent */

static const char *state_of(const struct election *election, bool *stuck)
{
    /* A task starts a moment after its invitation, so a few refusals are in the normal course. */
    enum { USUAL_REFUSALS = 5 };
    *stuck = election->setback != nullptr;
    switch (election->phase) {
    case PHASE_RUMOURED:
    case PHASE_WATCHING: return "watching for the result";
    case PHASE_INVITED:
        if (!script_has(election->voter->agent->script, "choose"))
            return "invited, but the script has no choose";
        return *stuck ? "choose failed, and will be retried" : "choose is running";
    case PHASE_CHOSEN:
        if (journal_pending(&election->record)) {
            *stuck = !journal_flushing(election->voter->station->journal);
            return *stuck ? "the journal cannot be written, so the ballot waits"
                          : "writing the ballot to the journal";
        }
        *stuck = election->failures > USUAL_REFUSALS || election->maybe_sent;
        return *stuck ? "the ballot is not accepted yet, and will be sent again"
                      : "sending the ballot";
    case PHASE_CAST: return "waiting for the result";
    case PHASE_DECIDED:
        return *stuck ? "on_result failed, and will be retried" : "on_result is running";
    case PHASE_DONE: break;
    }
    return "finished";
}

static void describe_election(const struct election *election, struct survey *survey)
{
    struct work work = {SECTION, election->task_id, .reason = election->setback,
                        .since = election->since};
    work.state = state_of(election, &work.stuck);
    survey_work(survey, &work);
}

static void describe_elections(const struct voter *voter, struct survey *survey)
{
    unsigned room = MAX_WORK_PER_AGENT;
    for (const GList *link = voter->stalled.head; link && room > 0; link = link->next, room--)
        describe_election(link->data, survey);
    GHashTableIter elections;
    g_hash_table_iter_init(&elections, voter->elections);
    for (void *each; room > 0 && g_hash_table_iter_next(&elections, nullptr, &each);) {
        if (((const struct election *)each)->queue != &voter->stalled) {
            describe_election(each, survey);
            room--;
        }
    }
}

static bool is_denied(const struct voter *voter)
{
    for (int i = 0; i < BUSES; i++)
        if (voter->station->buses[i] && bus_denied(voter->station->buses[i], voter->agent->id))
            return true;
    return false;
}

void describe_voter(struct agent *agent, struct survey *survey)
{
    const struct voter *voter = voter_find(agent);
    if (!script_has(agent->script, "choose"))
        survey_remark(survey, "Does not vote: the script has no choose.", false);
    else if (!voter || !voter->listening)
        survey_remark(survey, "Not listening for invitations.", false);
    else if (!voter->elections)
        survey_remark(survey, "Cannot use the journal, so invitations wait.", true);
    else if (is_denied(voter))
        survey_remark(survey, "The bus does not let it subscribe to its id: check the permissions.",
                      true);
    else if (!station_ready(voter->station))
        survey_remark(survey, "May miss invitations until it is subscribed: see Connections.",
                      true);
    else if (g_hash_table_size(voter->elections) == 0 && !history_deed(agent))
        survey_remark(survey,
                      "Listening, with no invitation since it started. A task invites the ids that "
                      "are among its options.",
                      false);
    if (voter && voter->elections)
        describe_elections(voter, survey);
}
