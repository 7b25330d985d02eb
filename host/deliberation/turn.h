/* turn.h: one call of propose or evaluate, from a context to a checked answer, within the phase's
 * budget. The JetStream worker, exec, MCP and local deliberations all go through here. */
#pragma once

#include "core/agent.h"
#include "deliberation/context.h"

/* Lives inside its owner. Set the first four, and zero the rest. */
struct turn {
    struct agent *agent;
    enum action action;
    json_t *context; /* prepared; borrowed */
    /* Runs once, later, with `answer` (see answer.h; borrowed) or else `error`, which is in the log
     * already. CAUCUS_CANCELLED means that the agent is being freed. It may free the turn. */
    void (*done)(struct turn *turn, json_t *answer, const struct caucus_error *error);

    struct call *call;
    struct job skip;
    struct timer deadline;
    double age, limit;
};

/* `age` is how many seconds of the context's budget have gone already. A script that lacks the
 * handler, or has no candidates to evaluate, skips. */
void turn_begin(struct turn *turn, double age);
/* How many seconds the handler had to spare, or has. */
double turn_time_left(const struct turn *turn);
/* `done` will not run. Does nothing if the turn is not under way. */
void turn_cancel(struct turn *turn);

/* Whether `script` has either handler. */
bool script_deliberates(const struct script *script);
