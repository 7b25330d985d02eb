/* script.h: a sandboxed Lua state, for the targets that need one. */
#pragma once

#include "core/host.h"
#include "fuzz.h"
#include "runtime/runtime.h"

/* Runs `body`, which finds `input` as light userdata at index 1, and must not raise. */
static inline void run_in_script(lua_CFunction body, struct input *input)
{
    static struct agent *agent;
    struct caucus_error error;
    if (!agent) {
        struct caucus_host *host = caucus_new(caucus_config_new(), nullptr, &error);
        g_assert_nonnull(host);
        struct program *program = program_open(host->programs, "fuzz", "function on_start() end");
        struct agent_spec spec = {"fuzz", program, .bare = true};
        agent = agent_new(host_first_worker(host), &spec, &error);
        program_unref(program);
    }
    if (!agent || !script_protect(agent->script, body, input, &error))
        g_error("%s", error.message);
}
