#include "sandbox/sandbox.h"

#include <lualib.h>

#include "core/host.h"
#include "runtime/arguments.h"

/* A library prints nothing: the line goes to the embedder. */
static int print(lua_State *L)
{
    push_joined(L, "\t");
    lua_pushliteral(L, "\n");
    lua_concat(L, 2);
    const struct agent *agent = agent_of(L);
    const struct caucus_callbacks *callbacks = &agent->worker->host->callbacks;
    if (callbacks->output)
        callbacks->output(callbacks->context, agent->id, lua_tostring(L, -1), lua_rawlen(L, -1));
    return 0;
}

void sandbox_open(lua_State *L)
{
    static const luaL_Reg libraries[] = {
        {LUA_GNAME, luaopen_base},       {LUA_COLIBNAME, luaopen_coroutine},
        {LUA_TABLIBNAME, luaopen_table}, {LUA_STRLIBNAME, luaopen_string},
        {LUA_MATHLIBNAME, luaopen_math}, {LUA_UTF8LIBNAME, luaopen_utf8},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        luaL_requiref(L, libraries[i].name, libraries[i].func, true);
        lua_pop(L, 1);
    }
    lua_register(L, "print", print);
}
