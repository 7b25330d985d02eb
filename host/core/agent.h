/* agent.h: one identity, and the versions of the script that act for it. An agent belongs to its
 * worker's thread. Other files read its fields; only agent.c writes them. */
#pragma once

#include "core/agent_spec.h"
#include "core/parts.h"
#include "core/script.h"
#include "core/worker.h"

enum agent_state {
    AGENT_LOADED,
    AGENT_RUNNING,
    AGENT_FINISHING_CALLS,
    AGENT_FINISHING_REQUESTS,
};

struct agent {
    struct worker *worker;
    char *id;
    char *token; /* nullptr if it has none of its own */
    json_t *settings;
    struct program *program;
    const char *const *handlers; /* the names that a script may define; ends in nullptr */
    bool bare;
    struct fleet_inputs *inputs; /* nullptr unless its script is a fleet file */

    enum agent_state state;
    struct script *script; /* the version that takes new calls */
    unsigned version;      /* counts those accepted, from 1 */
    char *rejection;       /* why the newest was not, or nullptr */
    struct parts parts;

    /* Private. */
    unsigned revision; /* of the program, when last loaded */
    bool reload_wanted, reload_at_once, script_started, script_retired;
    unsigned renewals;
    GSList *old_scripts;       /* retired, with calls to finish */
    struct call *farewell;     /* an on_stop under way */
    struct job review;         /* decides what comes next */
    struct bulk_job reloading; /* waits for its turn */
    struct timer patience;     /* before a reload, or during a stop */
    double requests_end_at;    /* on the steady clock */
    GList link;                /* in the worker's list */
};

/* Loads the script. Nothing happens until agent_start. The worker owns the result. */
struct agent *agent_new(struct worker *worker, const struct agent_spec *spec,
                        struct caucus_error *error);
/* on_start follows in a job. Calls made before then wait for it. */
void agent_start(struct agent *agent);
/* Finishes calls and requests, within limits, then frees the agent. The worker does this to every
 * agent when it stops, after its residents have left. */
void agent_stop(struct agent *agent);
/* At once, with no on_stop. Not from inside one of its calls or their callbacks. */
void agent_free(struct agent *agent);

/* Whether `script` could run as an agent that is not bare. */
bool agent_admits(struct agent *agent, const struct script *script, struct caucus_error *error);
/* Reloads if either differs from what the agent has. */
void agent_configure(struct agent *agent, struct program *program, json_t *settings);
/* Has the agent look, in a job, for a new revision or a version that has gone idle. */
void agent_review(struct agent *agent);
/* Replaces a version that has filled its memory with a fresh one, after a pause. */
void agent_renew(struct agent *agent);

static inline bool agent_stopping(const struct agent *agent)
{
    return agent->state > AGENT_RUNNING;
}

static inline void *agent_part(struct agent *agent, const struct part_type *type)
{
    return parts_get(&agent->parts, type, agent);
}

/* Fills in `agent`, and tells the embedder. */
void agent_emit(const struct agent *agent, struct caucus_event event);
/* Logs something that others who run the script may find too. Theirs are then only debug lines. */
void agent_log_of_script(const struct agent *agent, enum caucus_level level, const char *format,
                         ...) G_GNUC_PRINTF(3, 4);
/* Logs in the same way, as an error, "WHAT: why" with the traceback. */
void agent_log_failure(const struct agent *agent, const char *what,
                       const struct call_result *result);
/* The same, for a failure that can come again and again. */
void agent_log_repeated_failure(const struct agent *agent, struct log_quota *quota,
                                const char *what, const struct call_result *result);
