#include "modules/launch.h"

#include "core/secrets.h"
#include "modules/turnstile.h"
#include "runtime/wait.h"

/* It lies on the stack of the waiting function. */
struct run {
    struct launch plan;
    struct agent *agent;
    struct wait *wait;
    struct ticket ticket;
    struct child *child; /* nullptr until it starts */
};

static void on_done(void *context, struct child_result *result, const struct caucus_error *error)
{
    struct run *run = context;
    turnstile_leave(&run->ticket);
    if (error)
        wait_fail(run->wait, error);
    else
        wait_finish(run->wait, (struct outcome){run->plan.push, child_result_free, result});
}

static void on_output(void *run, size_t bytes)
{
    wait_hold(((struct run *)run)->wait, bytes);
}

static void start(struct ticket *ticket)
{
    struct run *run = OWNER(ticket, struct run, ticket);
    struct child_request request = run->plan.request;
    g_auto(GStrv) inherited = run->plan.inherits ? secrets_environment(run->agent) : nullptr;
    request.inherited = inherited;
    request.on_output = on_output;
    struct caucus_error error;
    run->child = child_start(run->agent->worker->loop, &request, on_done, run, &error);
    if (run->child)
        wait_hold(run->wait, request.input_length);
    else
        on_done(run, nullptr, &error);
}

static void cancel(void *operation)
{
    struct run *run = operation;
    child_cancel(run->child);
    turnstile_leave(&run->ticket);
}

int launch(lua_State *L, const struct launch *plan)
{
    struct run *run = lua_newuserdatauv(L, sizeof *run, 0);
    struct wait *wait = wait_begin(L);
    *run = (struct run){*plan, agent_of(L), wait, .ticket.start = start};
    turnstile_enter(agent_part(agent_of(L), plan->turnstile), &run->ticket);
    return wait_suspend(L, cancel, run, plan->timeout);
}
