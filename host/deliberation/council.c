#include "deliberation/council.h"

#include "core/encoding.h"
#include "core/json.h"
#include "deliberation/answer.h"
#include "deliberation/scoring.h"
#include "deliberation/turn.h"

enum { SUMMARY_LETTERS = 200 };

struct seat {
    struct council *council;
    struct turn turn;
    json_t *answer; /* in this phase; nullptr if it failed */
    char *failure;
    /* Its proposal in the latest round that had any, or nullptr. The report owns it. */
    json_t *entry;
};

struct council {
    struct council_plan plan;
    struct seat seats[MAX_COUNCIL_AGENTS];
    unsigned count, waiting, round;
    bool interrupted;
    double evidence;
    json_t *report;
    json_t *record; /* of the latest round; the report owns it */
};

#define EACH_SEAT(each, council)                                                                   \
    for (struct seat * (each) = (council)->seats; (each) < (council)->seats + (council)->count;    \
         (each)++)

struct alias {
    char text[sizeof "Candidate_A"];
};

static struct alias alias_of(const struct seat *seat)
{
    struct alias alias = {"Candidate_A"};
    alias.text[sizeof alias.text - 2] = (char)('A' + (seat - seat->council->seats));
    return alias;
}

static json_t *proposal_of(const struct seat *seat)
{
    return json_object_get(seat->entry, "proposal");
}

static double aggregate_of(const struct seat *seat)
{
    return json_number_value(json_object_get(seat->entry, "aggregated_score"));
}

/* What the agents are told */

static json_t *critiques_of(const struct seat *seat)
{
    json_t *critiques = json_array();
    const json_t *received = json_object_get(seat->entry, "evaluations");
    for (size_t i = 0; i < json_array_size(received); i++) {
        const json_t *evaluation = json_object_get(json_array_get(received, i), "evaluation");
        json_t *justification = json_object_get(evaluation, "justification");
        if (json_string_length(justification) > 0)
            json_array_append(critiques, justification);
    }
    return critiques;
}

static void add_matrix_row(GString *matrix, const struct seat *seat, bool own)
{
    const char *content = json_string_value(json_object_get(proposal_of(seat), "content"));
    g_autofree char *start =
        g_utf8_substring(content, 0, MIN(g_utf8_strlen(content, -1), SUMMARY_LETTERS));
    char score[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(matrix, "| %s%s | %s | %s |\n", alias_of(seat).text, own ? " (you)" : "",
                           g_ascii_formatd(score, sizeof score, "%.3f", aggregate_of(seat)),
                           g_strdelimit(start, "|\r\n", ' '));
}

static void add_feedback(json_t *context, const struct seat *seat)
{
    g_autoptr(GString) matrix = g_string_new("| Proposal | Score | Begins |\n|---|---|---|\n");
    json_t *summaries = json_array();
    EACH_SEAT(other, seat->council) {
        if (other->entry)
            add_matrix_row(matrix, other, other == seat);
        if (other->entry && other != seat)
            json_array_append(summaries, json_object_get(proposal_of(other), "content"));
    }
    json_object_update_new(
        context, json_pack("{s:s, s:o, s:o, s:O*, s:O*}", "previous_round_matrix", matrix->str,
                           "competitor_summaries", summaries, "previous_critiques",
                           critiques_of(seat), "previous_own_proposal", proposal_of(seat),
                           "previous_own_score", json_object_get(seat->entry, "aggregated_score")));
}

static void add_candidates(json_t *context, const struct seat *seat)
{
    json_t *candidates = json_array();
    EACH_SEAT(other, seat->council)
        if (other->entry && other != seat)
            json_array_append_new(candidates, json_pack("{s:s, s:O}", "id", alias_of(other).text,
                                                        "proposal", proposal_of(other)));
    json_object_set_new(context, "candidates", candidates);
}

static json_t *context_for(const struct seat *seat, enum action action)
{
    const struct council *council = seat->council;
    json_t *context =
        json_pack("{s:O, s:O, s:s, s:i, s:i, s:s}", "task_description",
                  json_object_get(council->report, "task_description"), "session_id",
                  json_object_get(council->report, "job_id"), "agent_id", seat->turn.agent->id,
                  "round_number", (int)council->round, "total_rounds", (int)council->plan.rounds,
                  "phase", action == PROPOSE ? "Proposing" : "Evaluating");
    if (action == EVALUATE)
        add_candidates(context, seat);
    else if (council->round > 1)
        add_feedback(context, seat);
    context_prepare(context, nullptr);
    return context;
}

/* Phases */

static void clear_seat(struct seat *seat)
{
    json_decref(g_steal_pointer(&seat->turn.context));
    json_decref(g_steal_pointer(&seat->answer));
    g_clear_pointer(&seat->failure, g_free);
}

static void begin_phase(struct council *council, enum action action)
{
    council->waiting = council->count;
    EACH_SEAT(seat, council) {
        clear_seat(seat);
        seat->turn.action = action;
        seat->turn.context = context_for(seat, action);
        turn_begin(&seat->turn, 0);
    }
}

static void begin_round(struct council *council)
{
    council->record = json_pack("{s:i, s:[], s:[], s:[]}", "round", (int)++council->round,
                                "proposals", "skipped", "failures");
    json_array_append_new(json_object_get(council->report, "rounds"), council->record);
    begin_phase(council, PROPOSE);
}

/* Whether the seat has an answer that counts. If not, the record says why. */
static bool took_part(const struct seat *seat)
{
    enum action action = seat->turn.action;
    if (seat->answer && !answer_is_skip(action, seat->answer))
        return true;
    json_array_append_new(
        json_object_get(seat->council->record, seat->answer ? "skipped" : "failures"),
        json_pack("{s:s, s:s, s:o*}", "agent_id", seat->turn.agent->id, "action",
                  action_names[action], "error",
                  seat->failure ? json_lossy_string(seat->failure) : nullptr));
    return false;
}

static void end_round(struct council *council, bool has_winner)
{
    bool converged = council->evidence >= scoring_threshold(council->plan.rounds);
    bool last = converged || !has_winner || council->round == council->plan.rounds;
    json_object_set_new(council->report, "rounds_completed", json_integer(council->round));
    json_object_set_new(council->report, "converged", json_boolean(converged));
    council->plan.on_round(council->plan.context, council->record, last);
    if (!last)
        begin_round(council);
}

static void end_proposing(struct council *council)
{
    json_t *proposals = json_object_get(council->record, "proposals");
    EACH_SEAT(seat, council) {
        seat->entry = nullptr;
        if (!took_part(seat))
            continue;
        seat->entry = json_pack("{s:s, s:O, s:f, s:[]}", "agent_id", seat->turn.agent->id,
                                "proposal", seat->answer, "aggregated_score", 0.0, "evaluations");
        json_array_append_new(proposals, seat->entry);
    }
    if (json_array_size(proposals) > 0)
        begin_phase(council, EVALUATE);
    else
        end_round(council, false);
}

static void count_evaluations(const struct seat *evaluator)
{
    EACH_SEAT(author, evaluator->council) {
        json_t *evaluation = json_object_get(evaluator->answer, alias_of(author).text);
        if (!evaluation)
            continue;
        double support = scoring_support(json_number_value(json_object_get(evaluation, "score")));
        json_object_set_new(author->entry, "aggregated_score",
                            json_real(aggregate_of(author) + support));
        json_array_append_new(json_object_get(author->entry, "evaluations"),
                              json_pack("{s:s, s:O}", "evaluator_agent_id",
                                        evaluator->turn.agent->id, "evaluation", evaluation));
    }
}

static void declare_winner(struct council *council)
{
    double aggregates[MAX_COUNCIL_AGENTS];
    const struct seat *authors[MAX_COUNCIL_AGENTS];
    size_t count = 0;
    EACH_SEAT(seat, council) {
        authors[count] = seat;
        aggregates[count] = aggregate_of(seat);
        count += seat->entry != nullptr;
    }
    struct verdict verdict = scoring_judge(aggregates, count);
    const struct seat *winner = authors[verdict.winner];
    council->evidence += scoring_evidence(verdict.convergence, council->round);
    json_object_update_new(council->record,
                           json_pack("{s:s, s:b, s:f}", "winner", winner->turn.agent->id, "tied",
                                     verdict.tied, "convergence_score", verdict.convergence));
    json_object_update_new(council->report,
                           json_pack("{s:O, s:f, s:s}", "best_proposal_content",
                                     json_object_get(proposal_of(winner), "content"),
                                     "best_proposal_score", aggregate_of(winner),
                                     "best_proposal_author", winner->turn.agent->id));
}

static void end_evaluating(struct council *council)
{
    /* With no scores there is nothing to choose by, unless there is nothing to choose between. */
    bool decidable = json_array_size(json_object_get(council->record, "proposals")) == 1;
    EACH_SEAT(seat, council) {
        if (took_part(seat)) {
            count_evaluations(seat);
            decidable = true;
        }
    }
    if (decidable)
        declare_winner(council);
    end_round(council, decidable);
}

static void on_answer(struct turn *turn, json_t *answer, const struct caucus_error *error)
{
    struct seat *seat = OWNER(turn, struct seat, turn);
    struct council *council = seat->council;
    seat->answer = json_incref(answer);
    seat->failure = error ? log_mask(turn->agent->worker->log, error->message) : nullptr;
    council->interrupted |= agent_stopping(turn->agent);
    if (--council->waiting > 0 || council->interrupted)
        return;
    if (turn->action == PROPOSE)
        end_proposing(council);
    else
        end_evaluating(council);
}

/* Creation and destruction */

struct council *council_new(const struct council_plan *plan)
{
    struct council *council = g_new0(struct council, 1);
    council->plan = *plan;
    council->count = plan->agents->len;
    council->report =
        json_pack("{s:s+, s:s, s:i, s:[]}", "job_id", "local-", random_id().text,
                  "task_description", plan->task, "total_rounds", (int)plan->rounds, "rounds");
    for (unsigned i = 0; i < council->count; i++)
        council->seats[i] = (struct seat){
            .council = council, .turn = {.agent = plan->agents->pdata[i], .done = on_answer}};
    begin_round(council);
    return council;
}

const json_t *council_report(const struct council *council)
{
    return council->report;
}

void council_free(struct council *council)
{
    if (!council)
        return;
    EACH_SEAT(seat, council)
        clear_seat(seat);
    json_decref(council->report);
    g_free(council);
}
