/* The `caucus` module: who the agent is, its log and its clock. */
#include <string.h>

#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

/* caucus.log.info(...) and its kin. The level is the upvalue. */
static int log_at_level(lua_State *L)
{
    const struct agent *agent = agent_of(L);
    enum caucus_level level = (enum caucus_level)lua_tointeger(L, lua_upvalueindex(1));
    if (!log_wants(agent->worker->log, level))
        return 0;
    push_joined(L, " ");
    log_emit(agent->worker->log,
             (struct caucus_log_record){level, agent->id, lua_tostring(L, -1), nullptr});
    return 0;
}

/* caucus.sleep(seconds). Yields. */
static int caucus_sleep(lua_State *L)
{
    return wait_sleep(L, check_seconds(L, 1));
}

/* caucus.now() -> seconds since 1970 */
static int caucus_now(lua_State *L)
{
    lua_pushnumber(L, loop_wall(script_of(L)->loop));
    return 1;
}

static void push_log(lua_State *L)
{
    lua_newtable(L);
    for (int level = 0; log_level_names[level]; level++) {
        lua_pushinteger(L, level);
        lua_pushcclosure(L, log_at_level, 1);
        lua_setfield(L, -2, log_level_names[level]);
    }
}

/* The agent's own settings, over those of --set. */
static void push_settings(lua_State *L)
{
    const struct agent *agent = agent_of(L);
    const GPtrArray *pairs = agent->worker->config->settings;
    lua_newtable(L);
    for (unsigned i = 0; i < pairs->len; i++) {
        const char *pair = pairs->pdata[i], *equals = strchr(pair, '=');
        lua_pushlstring(L, pair, (size_t)(equals - pair));
        lua_pushstring(L, equals + 1);
        lua_rawset(L, -3);
    }
    json_t *own = agent->settings;
    for (void *at = json_object_iter(own); at; at = json_object_iter_next(own, at)) {
        json_push(L, json_object_iter_value(at));
        lua_setfield(L, -2, json_object_iter_key(at));
    }
}

int open_caucus(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"sleep", caucus_sleep}, {"now", caucus_now}, {nullptr, nullptr}};
    luaL_newlib(L, functions);
    lua_pushstring(L, agent_of(L)->id);
    lua_setfield(L, -2, "id");
    lua_pushstring(L, program_folder(script_of(L)->program));
    lua_setfield(L, -2, "folder");
    push_settings(L);
    lua_setfield(L, -2, "settings");
    push_log(L);
    lua_setfield(L, -2, "log");
    add_futures(L);
    add_run(L);
    add_store(L);
    add_timers(L);
    add_subject(L);
    return 1;
}
