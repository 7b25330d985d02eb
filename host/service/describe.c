#include "service/describe.h"

#include <string.h>

#include "core/clock.h"
#include "core/history.h"
#include "core/json.h"
#include "service/task.h"
#include "tally/summary.h"

constexpr char SECTION[] = "Elections";

void record_task(struct service *service, const json_t *election, const char *task_id)
{
    if (!history_kept(service->worker))
        return;
    json_t *facts = subject_summary(json_object_get(election, "subject_spec"));
    const char *status = json_text_at(json_object_get(election, "task"), "status");
    json_object_set_new(facts, "state", json_string(status));
    history_note(service->worker, SECTION, task_id, facts);
}

void record_completion(struct service *service, const char *task_id, const char *report)
{
    service->counts.completed++;
    if (!history_kept(service->worker))
        return;
    json_auto_t *parsed = json_parse(report, strlen(report), nullptr);
    history_note(service->worker, SECTION, task_id, report_summary(parsed));
}

static void describe_counts(const struct service *service, struct survey *survey)
{
    static const struct metric created = {"caucus_service_tasks_total", .help = "Tasks created"};
    static const struct metric completed = {"caucus_service_results_total",
                                            .help = "Tasks completed"};
    static const struct metric ballots = {"caucus_service_ballots_total", "Ballots", "outcome"};
    static const struct metric checking = {"caucus_service_ballots_pending",
                                           .help = "Ballots that wait for their check"};
    static const struct metric to_store = {"caucus_service_ballot_seconds",
                                           .help = "From a ballot's arrival to its commit"};
    const struct service_counts *counts = &service->counts;
    survey_counter(survey, &created, nullptr, counts->created);
    survey_counter(survey, &completed, nullptr, counts->completed);
    survey_counter(survey, &ballots, "qualified", counts->qualified);
    survey_counter(survey, &ballots, "disqualified", counts->disqualified);
    survey_counter(survey, &ballots, "refused", counts->refused);
    survey_gauge(survey, &checking, nullptr, service->ballots.length);
    survey_counter(survey, &metric_handler_failures, "hook", counts->hook_failures);
    survey_counter(survey, &metric_drops, "vote", counts->drops);
    survey_histogram(survey, &to_store, &counts->to_store);
}

static void describe_task(const struct task *task, struct survey *survey)
{
    struct work work = {SECTION, task->id, .state = "scheduled"};
    clock_parse(json_text_at(task_document(task), "creation_time"), &work.since);
    char turnout[64];
    const json_t *failure = json_object_iter_value(json_object_iter(task->failures));
    if (failure) {
        work.state = "a hook failed, and will be retried";
        work.reason = json_text_at(failure, "error");
        work.stuck = true;
    } else if (task->status == TASK_STARTED) {
        work.state = task->closed ? "being counted" : "open for votes";
        g_snprintf(turnout, sizeof turnout, "Qualified votes so far: %u", task->stored.qualified);
        work.reason = task->voted ? turnout : nullptr;
    }
    survey_work(survey, &work);
}

/* Only the tasks in memory: those that have had a request lately, or are being worked on. */
static void describe_tasks(const struct service *service, struct survey *survey)
{
    GHashTableIter tasks;
    g_hash_table_iter_init(&tasks, service->tasks);
    for (void *task; g_hash_table_iter_next(&tasks, nullptr, &task);)
        if (((const struct task *)task)->status != TASK_COMPLETE)
            describe_task(task, survey);
}

void describe_service(struct resident *resident, struct survey *survey)
{
    const struct service *service = OWNER(resident, struct service, resident);
    describe_counts(service, survey);
    for (unsigned i = 0; i < service->servers->len; i++)
        survey_connection(
            survey, &(struct link_state){"Listening",
                                         .address = http_server_url(service->servers->pdata[i])});
    if (service->redis)
        bus_describe(service->redis, survey);
    if (service->nats)
        bus_describe(service->nats, survey);
    if (survey_wants_work(survey))
        describe_tasks(service, survey);
}
