#include "cli/deliberator.h"

#include "core/error.h"
#include "deliberation/turn.h"
#include "voting/rehearsal.h"

struct agent *deliberator_load(struct caucus_host *host, const char *path, const char *id,
                               struct caucus_error *error)
{
    struct agent *agent = rehearsal_load(host, path, id, nullptr, error);
    if (!agent)
        return nullptr;
    if (!script_deliberates(agent->script)) {
        fail(error, CAUCUS_SCRIPT, "%s has neither propose nor evaluate", path);
        return nullptr;
    }
    agent_start(agent);
    return agent;
}
