#include "sandbox/sandbox.h"

#include <lualib.h>

#include "core/host.h"
#include "core/secrets.h"
#include "runtime/arguments.h"
#include "sandbox/libraries.h"

int continue_as_stock(lua_State *L)
{
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

void raise_untrusted(lua_State *L, const char *what)
{
    raise_error(L, "%s is not allowed; it needs --trusted", what);
}

/* A library prints nothing: the text goes to the embedder. */
void send_output(lua_State *L)
{
    size_t length;
    const char *text = lua_tolstring(L, -1, &length);
    const struct agent *agent = agent_of(L);
    const struct caucus_callbacks *callbacks = &agent->worker->host->callbacks;
    if (callbacks->output)
        callbacks->output(callbacks->context, agent->id, text, length);
}

static int print(lua_State *L)
{
    push_joined(L, "\t");
    lua_pushliteral(L, "\n");
    lua_concat(L, 2);
    send_output(L);
    return 0;
}

/* Lua's own seed is the second and the state's address, which a later state may well share. */
static void seed_math_library(lua_State *L)
{
    lua_Integer seed[2];
    int problem = uv_random(nullptr, nullptr, seed, sizeof seed, 0, nullptr);
    if (problem)
        raise_error(L, "cannot seed math.random: %s", uv_strerror(problem));
    lua_getfield(L, -1, "randomseed");
    lua_pushinteger(L, seed[0]);
    lua_pushinteger(L, seed[1]);
    lua_call(L, 2, 0);
}

/* By default `os` tells the loop's time, as caucus.now does, so that a spec's clock drives it. */

static void push_now(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)loop_wall(script_of(L)->loop));
}

static int os_time(lua_State *L)
{
    if (!lua_isnoneornil(L, 1))
        return continue_as_stock(L);
    push_now(L);
    return 1;
}

static int os_date(lua_State *L)
{
    if (lua_isnoneornil(L, 2)) {
        lua_settop(L, 1);
        push_now(L);
    }
    return continue_as_stock(L);
}

static void set_os_clock(lua_State *L)
{
    wrap_function(L, "time", os_time);
    wrap_function(L, "date", os_date);
}

/* Refusals. One function serves them all, since a closure each would cost every agent memory. */

static int refuse(lua_State *L)
{
    lua_Debug call;
    bool named = lua_getstack(L, 0, &call) && lua_getinfo(L, "n", &call) && call.name;
    raise_untrusted(L, named ? lua_pushfstring(L, "'%s'", call.name) : "this function");
}

static int refuse_shell(lua_State *L)
{
    raise_error(L, "running a shell is not allowed; it needs --trusted, or else use caucus.run "
                   "with --allow-run PROGRAM");
}

/* In the table on top of the stack. What a later Lua adds is thus refused too. */
static void refuse_all_but(lua_State *L, const char *const *kept)
{
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (g_strv_contains(kept, lua_tostring(L, -2)))
            continue;
        lua_pushvalue(L, -2);
        lua_pushcfunction(L, refuse);
        lua_rawset(L, -5);
    }
}

static void set_function(lua_State *L, const char *name, lua_CFunction function)
{
    lua_pushcfunction(L, function);
    lua_setfield(L, -2, name);
}

static int os_getenv(lua_State *L)
{
    lua_pushstring(L, secrets_getenv(agent_of(L), check_text(L, 1)));
    return 1;
}

static void confine_os(lua_State *L)
{
    refuse_all_but(L, (const char *const[]){"clock", "date", "difftime", "time", nullptr});
    set_function(L, "getenv", os_getenv);
    set_function(L, "execute", refuse_shell);
}

static void confine_io(lua_State *L)
{
    refuse_all_but(L, (const char *const[]){"close", "type", nullptr});
    set_function(L, "popen", refuse_shell);
    confine_io_library(L);
}

static void confine_debug(lua_State *L)
{
    refuse_all_but(L, (const char *const[]){"traceback", nullptr});
}

static void confine_string(lua_State *L)
{
    set_function(L, "dump", refuse);
}

/* Our `require` has no search path to change. */
static int open_bare_package(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"loadlib", refuse}, {"searchpath", refuse}, {nullptr, nullptr}};
    luaL_newlib(L, functions);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_setfield(L, -2, "loaded");
    lua_pushliteral(L, "");
    lua_setfield(L, -2, "path");
    return 1;
}

void sandbox_open(lua_State *L)
{
    static const struct {
        const char *name;
        lua_CFunction open;
        void (*adapt)(lua_State *L);   /* for every script */
        void (*confine)(lua_State *L); /* unless it is trusted */
    } libraries[] = {
        {LUA_GNAME, luaopen_base, nullptr, confine_base_library},
        {LUA_COLIBNAME, luaopen_coroutine, nullptr, nullptr},
        {LUA_TABLIBNAME, luaopen_table, guard_table_library, nullptr},
        {LUA_STRLIBNAME, luaopen_string, guard_string_library, confine_string},
        {LUA_MATHLIBNAME, luaopen_math, seed_math_library, nullptr},
        {LUA_UTF8LIBNAME, luaopen_utf8, nullptr, nullptr},
        {LUA_OSLIBNAME, luaopen_os, set_os_clock, confine_os},
        {LUA_IOLIBNAME, luaopen_io, nullptr, confine_io},
        {LUA_DBLIBNAME, luaopen_debug, nullptr, confine_debug},
    };
    bool trusted = agent_of(L)->worker->config->trusted;
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        luaL_requiref(L, libraries[i].name, libraries[i].open, true);
        if (libraries[i].adapt)
            libraries[i].adapt(L);
        if (libraries[i].confine && !trusted)
            libraries[i].confine(L);
        lua_pop(L, 1);
    }
    luaL_requiref(L, LUA_LOADLIBNAME, trusted ? luaopen_package : open_bare_package, true);
    lua_pop(L, 1);
    lua_register(L, "print", print);
}
