#include "deliberation/describe.h"

#include <math.h>
#include <stdarg.h>

#include "core/clock.h"
#include "core/history.h"
#include "core/json.h"
#include "deliberation/answer.h"

constexpr char SECTION[] = "Deliberations";

enum { EVENTS_PER_CARD = 6, BARS_PER_CARD = 30, SHORT_BYTES = 200, THOUSANDTHS = 1000 };

static const char *const outcomes[TASK_OUTCOMES] = {"answered", "skipped", "failed", "duplicate",
                                                    "malformed"};

struct observer {
    struct worker *worker;
    struct nats *nats;
    uint64_t tasks[TASK_OUTCOMES];
    struct histogram durations;
    struct nats_subscription *summaries, *completions;
};

/* Cards */

static const json_t *card_of(const struct worker *worker, const char *job)
{
    return json_object_get(json_object_get(history_cards(worker), SECTION), job);
}

/* Masked before it is cut, or half a secret could show. */
static json_t *excerpt(const struct worker *worker, const char *text)
{
    g_autofree char *masked = log_mask(worker->log, text ? text : "");
    g_autofree char *start = g_strndup(masked, SHORT_BYTES);
    return json_lossy_string(start);
}

G_GNUC_PRINTF(3, 4)
static void note_event(struct worker *worker, const char *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_t *events = json_array();
    json_array_extend(events, json_object_get(card_of(worker, job), "events"));
    json_array_append_new(events, excerpt(worker, text));
    if (json_array_size(events) > EVENTS_PER_CARD)
        json_array_remove(events, 0);
    history_note(worker, SECTION, job, json_pack("{s:o}", "events", events));
}

/* `source` is a manifest or a context. */
static void note_job(struct worker *worker, const char *job, const json_t *source, json_t *state)
{
    history_note(worker, SECTION, job,
                 json_pack("{s:o, s:o}", "title",
                           excerpt(worker, json_text_at(source, "task_description")), "state",
                           state));
}

static json_t *bar(const struct worker *worker, const char *label, const json_t *score)
{
    return json_pack("{s:o, s:f}", "label", excerpt(worker, label), "value",
                     round(json_number_value(score) * THOUSANDTHS) / THOUSANDTHS);
}

static void note_scores(struct worker *worker, const char *job, json_int_t number, json_t *bars)
{
    history_note(worker, SECTION, job,
                 json_pack("{s:o, s:o, s:I}", "bars", bars, "caption",
                           json_sprintf("Scores in round %" JSON_INTEGER_FORMAT, number),
                           "scored_round", number));
}

/* The orchestrator's events, for the jobs that have a card */

/* PREFIX.JOB.result.event.NAME. The caller frees it. */
static char *job_with_card(const struct worker *worker, const struct nats_message *message)
{
    g_auto(GStrv) tokens = g_strsplit(message->subject, ".", 3);
    return card_of(worker, tokens[1]) ? g_strdup(tokens[1]) : nullptr;
}

static void on_summary(void *worker, const struct nats_message *message)
{
    g_autofree char *job = job_with_card(worker, message);
    json_auto_t *summary = job ? json_parse(message->data, message->length, nullptr) : nullptr;
    const json_t *scores = json_object_get(summary, "proposal_scores");
    if (!json_is_array(scores))
        return;
    json_t *bars = json_array();
    for (size_t i = 0; i < MIN(json_array_size(scores), BARS_PER_CARD); i++) {
        const json_t *entry = json_array_get(scores, i);
        json_array_append_new(bars, bar(worker, json_text_at(entry, "agent_id"),
                                        json_object_get(entry, "aggregated_score")));
    }
    note_scores(worker, job, json_integer_value(json_object_get(summary, "round")), bars);
}

static void on_completion(void *worker, const struct nats_message *message)
{
    g_autofree char *job = job_with_card(worker, message);
    json_auto_t *result = job ? json_parse(message->data, message->length, nullptr) : nullptr;
    if (!result)
        return;
    const char *author = json_text_at(result, "best_proposal_author");
    if (author)
        note_event(worker, job, "The proposal of %s won", author);
    history_note(worker, SECTION, job, json_pack("{s:s}", "outcome", "complete"));
}

static struct nats_subscription *follow(const struct observer *observer, const char *event,
                                        nats_receiver *receive)
{
    struct worker *worker = observer->worker;
    g_autofree char *subject =
        g_strconcat(worker->config->nsed_prefix, ".*.result.event.", event, nullptr);
    return history_kept(worker) ? nats_subscribe(observer->nats, subject, nullptr, receive, worker)
                                : nullptr;
}

static void *create(void *worker)
{
    struct observer *observer = g_new(struct observer, 1);
    *observer = (struct observer){worker, .nats = nats_shared(worker, nullptr)};
    observer->summaries = follow(observer, "round_summary", on_summary);
    observer->completions = follow(observer, "job_complete", on_completion);
    return observer;
}

static void destroy(void *part)
{
    struct observer *observer = part;
    nats_unsubscribe(observer->summaries);
    nats_unsubscribe(observer->completions);
    g_free(observer);
}

static const struct part_type observer_type = {create, destroy};

static struct observer *observer_of(const struct member *member)
{
    return worker_part(member->agent->worker, &observer_type);
}

/* Recording */

void record_member(struct member *member)
{
    observer_of(member);
}

void record_outcome(struct member *member, enum task_outcome outcome)
{
    observer_of(member)->tasks[outcome]++;
}

void record_acceptance(struct member *member, const char *job, const json_t *manifest)
{
    struct worker *worker = member->agent->worker;
    if (history_lacks(worker, SECTION, job, "title"))
        note_job(worker, job, manifest, json_string("accepted"));
    if (history_kept(worker))
        note_event(worker, job, "%s accepted the job", member->agent->id);
}

void record_beginning(const struct assignment *assignment)
{
    const struct agent *agent = assignment->member->agent;
    struct worker *worker = agent->worker;
    if (!history_kept(worker))
        return;
    const json_t *context = assignment->turn.context;
    json_int_t number = context_round(context);
    note_job(worker, assignment->job, context,
             json_sprintf("round %" JSON_INTEGER_FORMAT " of %" JSON_INTEGER_FORMAT, number,
                          json_integer_value(json_object_get(context, "total_rounds"))));
    /* Credentials may not reach the orchestrator's summaries. */
    const json_t *own = json_object_get(context, "previous_own_score");
    const json_t *scored = json_object_get(card_of(worker, assignment->job), "scored_round");
    if (json_is_number(own) && json_integer_value(scored) < number - 1)
        note_scores(worker, assignment->job, number - 1,
                    json_pack("[o*]", bar(worker, agent->id, own)));
}

void record_end(const struct assignment *assignment)
{
    static const char *const verbs[][ACTIONS] = {
        [TASK_ANSWERED] = {"proposed", "evaluated"},
        [TASK_SKIPPED] = {"did not propose", "did not evaluate"},
        [TASK_FAILED] = {"failed to propose", "failed to evaluate"},
    };
    const struct turn *turn = &assignment->turn;
    const struct caucus_error *failure = assignment->failure;
    enum task_outcome outcome = failure                                            ? TASK_FAILED
                                : answer_is_skip(turn->action, assignment->answer) ? TASK_SKIPPED
                                                                                   : TASK_ANSWERED;
    record_outcome(assignment->member, outcome);
    histogram_add(&observer_of(assignment->member)->durations, clock_wall() - assignment->since);
    if (!history_kept(turn->agent->worker))
        return;
    g_autofree char *deed = g_strdup_printf(
        "%s in round %" JSON_INTEGER_FORMAT "%s%s", verbs[outcome][turn->action],
        context_round(turn->context), failure ? ": " : "", failure ? failure->message : "");
    note_event(turn->agent->worker, assignment->job, "%s %s", turn->agent->id, deed);
    history_note_deed(turn->agent, failure != nullptr, "In %s, %s", assignment->job, deed);
}

/* Describing */

void describe_deliberations(struct worker *worker, struct survey *survey)
{
    static const struct metric tasks = {"caucus_deliberation_tasks_total", "Deliberation tasks",
                                        "outcome"};
    static const struct metric durations = {"caucus_deliberation_task_seconds",
                                            .help = "From a deliberation task to its outcome"};
    const struct observer *observer = parts_find(&worker->parts, &observer_type);
    if (!observer)
        return;
    for (unsigned i = 0; i < TASK_OUTCOMES; i++)
        survey_counter(survey, &tasks, outcomes[i], observer->tasks[i]);
    survey_histogram(survey, &durations, &observer->durations);
    nats_shared_describe(worker, survey, true);
}

static void describe_assignment(const struct assignment *assignment, struct survey *survey)
{
    bool waits = assignment->answer || assignment->failure;
    const char *doing = assignment->turn.action == PROPOSE ? "proposing" : "evaluating";
    survey_work(survey, &(struct work){SECTION, assignment->job,
                                       waits ? "its answer waits for NATS" : doing,
                                       .since = assignment->since, .stuck = waits});
}

void describe_member(struct agent *agent, struct survey *survey)
{
    const struct member *member = member_find(agent);
    if (!member)
        return;
    const struct puller *tasks = &member->tasks;
    if (tasks->problem)
        survey_connection(survey,
                          &(struct link_state){"JetStream", tasks->stream, tasks->problem, false});
    if (member->listening && !tasks->ready)
        survey_remark(survey, "Cannot take deliberation tasks: see Connections.", true);
    else if (member->listening && member->assignments.length == 0)
        survey_remark(survey, "Waiting for a deliberation task.", false);
    unsigned room = MAX_WORK_PER_AGENT;
    for (const GList *link = member->assignments.head; link && room > 0; link = link->next, room--)
        describe_assignment(link->data, survey);
}
