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

GHashTable *agent_specs_new()
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, agent_spec_free);
}

struct agent_spec *agent_specs_put(GHashTable *specs, const struct agent_spec *spec)
{
    struct agent_spec *copy = agent_spec_copy(spec);
    g_hash_table_replace(specs, (char *)copy->id, copy);
    return copy;
}
