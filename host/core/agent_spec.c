#include "core/agent_spec.h"

struct agent_spec *agent_spec_copy(const struct agent_spec *spec)
{
    struct agent_spec *copy = g_memdup2(spec, sizeof *spec);
    copy->id = g_strdup(spec->id);
    copy->program = program_ref(spec->program);
    copy->settings = json_deep_copy(spec->settings);
    copy->token = g_strdup(spec->token);
    return copy;
}

void agent_spec_free(void *copy)
{
    struct agent_spec *spec = copy;
    g_free((char *)spec->id);
    program_unref(spec->program);
    json_decref(spec->settings);
    g_free((char *)spec->token);
    g_free(spec);
}
