/* capability.h: how a feature, such as voting, joins the host. A capability keeps its state in
 * parts of agents and workers, and is listed in host/capabilities.c. */
#pragma once

#include "caucus.h"

struct agent;
struct script;
struct survey;
struct worker;

/* The functions are optional. They run on the agent's worker, for every agent that is not bare. */
struct capability {
    const char *const *handlers; /* ends in nullptr */
    /* The exception: runs once, in caucus_new, which fails if this does. */
    bool (*open)(struct worker *first, struct caucus_error *error);
    /* Refuses a version whose handlers need a setting that is missing. Has no effect. */
    bool (*admit)(struct agent *agent, const struct script *script, struct caucus_error *error);
    /* A version is accepted, and none of it has run. For what others must find in place. */
    void (*accept)(struct agent *agent);
    /* A version has started: the first, or one after a reload. */
    void (*start)(struct agent *agent);
    /* The agent is stopping: take no new work. */
    void (*stop)(struct agent *agent);
    /* Its calls have finished. Whether what they produced is still on its way, which is worth the
     * rest of the grace. If so, calls agent_review when that is over, and is asked again. */
    bool (*delivering)(struct agent *agent);
    /* Whether a request is under way that is worth a moment's wait before the agent goes. */
    bool (*busy)(struct agent *agent);

    /* For the status server; see survey.h. They only look: they find parts, and create none.
     * `describe` runs for each worker, and gives metrics and connections without a walk over the
     * agents. `describe_agent` gives work and remarks. */
    void (*describe)(struct worker *worker, struct survey *survey);
    void (*describe_agent)(struct agent *agent, struct survey *survey);
};

/* Ends in nullptr. */
extern const struct capability *const capabilities[];
