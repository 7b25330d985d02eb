#include "deliberation/turn.h"

#include <math.h>

#include "core/error.h"
#include "deliberation/answer.h"

constexpr char BUDGET[] = "phase_budget_remaining_secs";
/* Kept back from the budget, so that a report of failure arrives before the phase ends. */
constexpr double RESERVE_SHARE = 0.1;
constexpr double MOST_RESERVE_SECONDS = 1;

bool script_deliberates(const struct script *script)
{
    return script_has(script, action_names[PROPOSE]) || script_has(script, action_names[EVALUATE]);
}

double turn_time_left(const struct turn *turn)
{
    return fmax(turn->deadline.due - loop_steady(turn->agent->worker->loop), 0);
}

void turn_cancel(struct turn *turn)
{
    job_cancel(turn->agent->worker->loop, &turn->skip);
    timer_stop(turn->agent->worker->loop, &turn->deadline);
    call_cancel(g_steal_pointer(&turn->call));
}

static void end_in_failure(struct turn *turn, const struct caucus_error *error,
                           const char *traceback)
{
    g_autofree char *what =
        g_strdup_printf("%s failed in round %" JSON_INTEGER_FORMAT, action_names[turn->action],
                        context_round(turn->context));
    if (error->code != CAUCUS_CANCELLED)
        agent_log_failure(turn->agent, what,
                          &(struct call_result){.error = error, .traceback = traceback});
    turn->done(turn, nullptr, error);
}

static void on_returned(void *context, const struct call_result *result)
{
    struct turn *turn = context;
    turn->call = nullptr;
    timer_stop(turn->agent->worker->loop, &turn->deadline);
    struct caucus_error why;
    json_auto_t *answer = result->error
                              ? nullptr
                              : answer_from_value(turn->action, result->value, turn->context, &why);
    if (answer)
        turn->done(turn, answer, nullptr);
    else
        end_in_failure(turn, result->error ? result->error : &why, result->traceback);
}

static void on_deadline(struct timer *timer)
{
    struct turn *turn = OWNER(timer, struct turn, deadline);
    struct caucus_error error;
    if (!turn->call)
        fail(&error, CAUCUS_TIMEOUT, "the phase is over: the task was sent %.1f s ago", turn->age);
    else if (turn->limit < turn->agent->worker->config->time_limit)
        fail(&error, CAUCUS_TIMEOUT, "stopped after %.3g s, at the end of the phase's budget",
             turn->limit);
    else
        fail(&error, CAUCUS_TIMEOUT, "stopped at the time limit of %g s (--time-limit)",
             turn->limit);
    turn_cancel(turn);
    end_in_failure(turn, &error, nullptr);
}

static void skip(struct job *job)
{
    struct turn *turn = OWNER(job, struct turn, skip);
    json_auto_t *answer = answer_skip(turn->action);
    turn->done(turn, answer, nullptr);
}

static bool has_work(const struct turn *turn)
{
    return script_has(turn->agent->script, action_names[turn->action]) &&
           (turn->action == PROPOSE ||
            json_array_size(json_object_get(turn->context, "candidates")) > 0);
}

static double time_allowed(const struct turn *turn)
{
    double budget = json_number_value(json_object_get(turn->context, BUDGET));
    double left = budget > 0 ? budget - turn->age : INFINITY;
    left -= fmin(left * RESERVE_SHARE, MOST_RESERVE_SECONDS);
    return fmin(fmax(left, 0), turn->agent->worker->config->time_limit);
}

void turn_begin(struct turn *turn, double age)
{
    if (!has_work(turn)) {
        turn->skip.run = skip;
        job_queue(turn->agent->worker->loop, &turn->skip);
        return;
    }
    turn->age = age;
    turn->limit = time_allowed(turn);
    turn->deadline.fire = on_deadline;
    timer_start(turn->agent->worker->loop, &turn->deadline, turn->limit);
    if (turn->limit == 0)
        return;
    json_object_set_new(turn->context, BUDGET, json_real(turn->limit));
    struct call_request request = {
        action_names[turn->action], {turn->context}, .wants_value = true};
    turn->call = script_call(turn->agent->script, &request, on_returned, turn);
}
