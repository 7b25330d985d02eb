/* Sends tasks, again where need be, and judges the replies by a policy. A single call is a fan-out
 * of one. */
#include <string.h>

#include "core/backoff.h"
#include "core/bounds.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "delegation/depot.h"

constexpr struct backoff BACKOFF_TASK = {1, 30};

const char *const policy_names[] = {"all", "any", "majority", nullptr};

struct branch {
    struct fan_out *fan_out;
    const char *queue;
    const json_t *payload;
    json_t *reply; /* its entry in the outcome */
    struct attempt attempt;
    struct timer timer; /* the attempt's deadline, or the pause before the next */
    unsigned failures, silences;
};

struct fan_out {
    struct depot *depot;
    struct agent *agent;
    json_t *tasks, *payload, *replies;
    struct fan_out_terms terms; /* owns its labels */
    mail_answer *done;
    void *context;

    size_t count, needed, succeeded, failed;
    struct caucus_error *defeat; /* the failure that put the policy out of reach */
    struct job finish;
    struct branch branches[];
};

struct fan_out_terms fan_out_terms()
{
    return (struct fan_out_terms){.threshold = 0.5, .timeout = 5 * MINUTE, .cooldown = 30};
}

static struct loop *loop_of(const struct fan_out *fan_out)
{
    return fan_out->depot->worker->loop;
}

/* Judging */

/* By division, since a product such as 90 * 0.7 falls just short of its whole number. */
static size_t least_above(double share, size_t count)
{
    size_t least = 0;
    while (least < count && (double)least / (double)count <= share)
        least++;
    return least;
}

static size_t successes_needed(const struct fan_out_terms *terms, size_t count)
{
    switch (terms->policy) {
    case POLICY_ALL: break;
    case POLICY_ANY: return MIN(count, 1);
    case POLICY_MAJORITY: return least_above(terms->threshold, count);
    }
    return count;
}

static void finish_if_certain(struct fan_out *fan_out)
{
    bool all_in = fan_out->succeeded + fan_out->failed == fan_out->count;
    if (fan_out->succeeded >= fan_out->needed || all_in ||
        (fan_out->defeat && !fan_out->terms.partial))
        job_queue(loop_of(fan_out), &fan_out->finish);
}

static void finish(struct job *job)
{
    struct fan_out *fan_out = OWNER(job, struct fan_out, finish);
    json_auto_t *outcome = json_pack("{sb sI sO}", "met", !fan_out->defeat, "succeeded",
                                     (json_int_t)fan_out->succeeded, "replies", fan_out->replies);
    fan_out->done(fan_out->context, outcome, fan_out->defeat);
    fan_out_cancel(fan_out);
}

static void note_defeat(struct branch *branch, const struct caucus_error *error)
{
    struct fan_out *fan_out = branch->fan_out;
    fan_out->defeat = g_memdup2(error, sizeof *error);
    if (fan_out->count > 1)
        fail(fan_out->defeat, error->code,
             "%zu of %zu tasks had to succeed, but %zu failed; %s: %s", fan_out->needed,
             fan_out->count, fan_out->failed, branch->queue, error->message);
}

static void settle(struct branch *branch, json_t *result, const struct caucus_error *error)
{
    struct fan_out *fan_out = branch->fan_out;
    json_object_set_new(branch->reply, "status", json_string(error ? "error" : "success"));
    if (error) {
        json_object_set_new(branch->reply, "message", json_lossy_string(error->message));
        json_object_set_new(branch->reply, "code", json_string(caucus_code_name(error->code)));
        fan_out->depot->failed++;
        if (++fan_out->failed == fan_out->count - fan_out->needed + 1)
            note_defeat(branch, error);
    } else {
        json_object_set(branch->reply, "result", result);
        fan_out->depot->succeeded++;
        fan_out->succeeded++;
    }
    finish_if_certain(fan_out);
}

/* Sending */

static void on_silence(struct timer *timer);

static void send_task(struct timer *timer)
{
    struct branch *branch = OWNER(timer, struct branch, timer);
    struct fan_out *fan_out = branch->fan_out;
    timer->fire = on_silence;
    timer_start(loop_of(fan_out), timer, fan_out->terms.timeout);
    attempt_start(&branch->attempt, fan_out->depot, branch->queue, branch->payload,
                  &fan_out->terms);
}

static void conclude(struct branch *branch, json_t *result, const struct caucus_error *error)
{
    timer_stop(loop_of(branch->fan_out), &branch->timer);
    breaker_record(branch->fan_out->agent, branch->queue, &branch->fan_out->terms, !error);
    settle(branch, result, error);
}

static void on_silence(struct timer *timer)
{
    struct branch *branch = OWNER(timer, struct branch, timer);
    const struct fan_out_terms *terms = &branch->fan_out->terms;
    bool unsent = list_linked(&branch->attempt.link);
    attempt_abandon(&branch->attempt);
    if (branch->silences++ < terms->resend) {
        send_task(timer);
        return;
    }
    struct caucus_error error;
    if (unsent)
        fail(&error, CAUCUS_UNREACHABLE, "the task was not sent: RabbitMQ was away for %g s",
             terms->timeout);
    else
        fail(&error, CAUCUS_TIMEOUT, "no reply from '%s' in %g s", branch->queue, terms->timeout);
    conclude(branch, nullptr, &error);
}

static void on_attempt_done(struct attempt *attempt, json_t *result,
                            const struct caucus_error *error)
{
    struct branch *branch = OWNER(attempt, struct branch, attempt);
    bool may_pass = error && error->code != CAUCUS_CYCLE && error->code != CAUCUS_TOO_LARGE;
    if (may_pass && branch->failures++ < branch->fan_out->terms.retries) {
        branch->timer.fire = send_task;
        timer_start(loop_of(branch->fan_out), &branch->timer,
                    backoff_delay(BACKOFF_TASK, branch->failures));
    } else {
        conclude(branch, result, error);
    }
}

static const char *queue_of(const json_t *task)
{
    return json_is_string(task) ? json_text(task) : json_text_at(task, "queue");
}

static bool check_tasks(const json_t *tasks, struct caucus_error *error)
{
    if (!json_is_array(tasks) && json_object_size(tasks) > 0)
        return fail(error, CAUCUS_INVALID, "expected a list of tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        size_t known_keys = json_object_get(task, "payload") ? 2 : 1;
        if (!delegation_is_queue(queue_of(task)) || json_object_size(task) > known_keys)
            return fail(error, CAUCUS_INVALID,
                        "task %zu must be a queue's name, of 1 to %d bytes, or {queue, payload}",
                        i + 1, AMQP_MOST_NAME_BYTES);
    }
    return true;
}

/* Each task gets a copy of the shared payload, so a short list can stand for a great deal. */
static bool check_volume(const struct worker *worker, size_t count, const json_t *payload,
                         struct caucus_error *error)
{
    g_autofree char *text = payload && count > 1 ? json_to_text(payload) : nullptr;
    return !text || strlen(text) * count <= (size_t)worker->config->max_backlog * MEBIBYTE ||
           fail(error, CAUCUS_OVERLOADED, "%zu copies of the payload exceed --max-backlog", count);
}

static void start_branch(struct fan_out *fan_out, size_t index)
{
    const json_t *task = json_array_get(fan_out->tasks, index),
                 *own = json_object_get(task, "payload");
    struct branch *branch = &fan_out->branches[index];
    *branch = (struct branch){fan_out, queue_of(task), own ? own : fan_out->payload,
                              json_pack("{ss ss}", "queue", queue_of(task), "status", "pending"),
                              .attempt.done = on_attempt_done};
    json_array_append_new(fan_out->replies, branch->reply);
    struct caucus_error error;
    if (breaker_allows(fan_out->agent, branch->queue, &fan_out->terms, &error))
        send_task(&branch->timer);
    else
        settle(branch, nullptr, &error);
}

struct fan_out *fan_out_start(struct worker *worker, struct agent *agent, json_t *tasks,
                              json_t *payload, const struct fan_out_terms *terms, mail_answer *done,
                              void *context, struct caucus_error *error)
{
    size_t count = json_array_size(tasks);
    if (!check_tasks(tasks, error) || !check_volume(worker, count, payload, error))
        return nullptr;
    struct fan_out *fan_out = g_malloc(sizeof *fan_out + count * sizeof(struct branch));
    *fan_out = (struct fan_out){.depot = depot_of(worker),
                                .agent = agent,
                                .tasks = json_incref(tasks),
                                .payload = payload ? json_incref(payload) : json_object(),
                                .replies = json_array(),
                                .terms = *terms,
                                .done = done,
                                .context = context,
                                .count = count,
                                .needed = successes_needed(terms, count),
                                .finish.run = finish};
    fan_out->terms.labels =
        (struct task_labels){g_strdup(terms->labels.tenant), g_strdup(terms->labels.conversation),
                             g_strdup(terms->labels.traceparent)};
    struct cause detached = {.depth = terms->cause.depth};
    if (fan_out->needed < count) /* no one task holds up the caller, so none closes a circle */
        fan_out->terms.cause = detached;
    for (size_t i = 0; i < count; i++)
        start_branch(fan_out, i);
    /* The rest of the cause may be gone by the time of a second attempt. */
    fan_out->terms.cause = detached;
    finish_if_certain(fan_out);
    return fan_out;
}

void fan_out_cancel(struct fan_out *fan_out)
{
    for (size_t i = 0; i < fan_out->count; i++) {
        attempt_abandon(&fan_out->branches[i].attempt);
        timer_stop(loop_of(fan_out), &fan_out->branches[i].timer);
    }
    job_cancel(loop_of(fan_out), &fan_out->finish);
    json_decref(fan_out->tasks);
    json_decref(fan_out->payload);
    json_decref(fan_out->replies);
    g_free((char *)fan_out->terms.labels.tenant);
    g_free((char *)fan_out->terms.labels.conversation);
    g_free((char *)fan_out->terms.labels.traceparent);
    g_free(fan_out->defeat);
    g_free(fan_out);
}
