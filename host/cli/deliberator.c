#include "cli/deliberator.h"

#include "core/error.h"
#include "deliberation/turn.h"
#include "voting/rehearsal.h"

struct agent *deliberator_load(struct caucus_host *host, const char *path, const char *id,
                               struct caucus_error *error)
{
    struct agent *agent = rehearsal_load(host, path, id, NULL, error);
    if (!agent)
        return NULL;
    if (!script_deliberates(agent->script)) {
        fail(error, CAUCUS_SCRIPT, "%s has neither propose nor evaluate", path);
        return NULL;
    }
    agent_start(agent);
    return agent;
}
