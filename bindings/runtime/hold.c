#include "runtime/hold.h"

#include "core/error.h"
#include "runtime/guard.h"

static void weigh(struct job *job)
{
    struct hold *hold = OWNER(job, struct hold, weigh);
    struct script *script = hold->script;
    if (!guard_can_hold(&script->guard))
        guard_collect(script);
    if (guard_can_hold(&script->guard))
        return;
    struct caucus_error error;
    fail(&error, CAUCUS_OVERLOADED,
         "the data of the agent's requests, programs and tools passed its memory limit of %u MiB "
         "(--memory-limit)",
         script->agent->worker->config->memory_limit);
    hold->overflow(hold, &error);
}

void hold_resize(struct hold *hold, size_t bytes)
{
    struct guard *guard = &hold->script->guard;
    guard->held = guard->held - hold->bytes + bytes;
    hold->bytes = bytes;
    hold->weigh.run = weigh;
    if (!guard_can_hold(guard))
        job_queue(hold->script->loop, &hold->weigh);
}

void hold_settle(struct hold *hold)
{
    job_cancel(hold->script->loop, &hold->weigh);
}

void hold_release(struct hold *hold)
{
    if (!hold->script)
        return;
    hold_settle(hold);
    hold->script->guard.held -= hold->bytes;
    hold->bytes = 0;
}
