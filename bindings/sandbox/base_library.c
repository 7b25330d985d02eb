/* The global functions that could load bytecode, read any file, or get round the limits. */
#include <string.h>

#include "runtime/arguments.h"
#include "runtime/guard.h"
#include "sandbox/libraries.h"
#include "sandbox/readable.h"

/* Some texts take Lua quadratic time to compile, so it is fed in slices, with a check for each. */
enum { SLICE_BYTES = 1024 };
enum { CHUNK = 1, NAME, MODE, ENVIRONMENT, PIECE };

struct source {
    const char *rest;
    size_t length;
};

static const char *read_slice(lua_State *L, void *data, size_t *size)
{
    struct source *source = data;
    guard_check(L);
    if (source->length == 0 && lua_isfunction(L, CHUNK)) {
        luaL_checkstack(L, 2, nullptr);
        lua_pushvalue(L, CHUNK);
        lua_call(L, 0, 1);
        if (!lua_isnil(L, -1) && !lua_isstring(L, -1))
            raise_error(L, "reader function must return a string");
        lua_replace(L, PIECE);
        source->rest = lua_tolstring(L, PIECE, &source->length);
    }
    *size = MIN(source->length, SLICE_BYTES);
    if (*size == 0)
        return nullptr;
    source->length -= *size;
    source->rest += *size;
    return source->rest - *size;
}

/* What the script asked for, less bytecode. */
static const char *text_mode(lua_State *L, int index)
{
    return strchr(luaL_optstring(L, index, "t"), 't') ? "t" : "";
}

/* Shapes the results of a load. `environment` is an index, or 0 for the globals. */
static int conclude(lua_State *L, int status, int environment)
{
    if (status == LUA_OK) {
        if (environment) {
            lua_pushvalue(L, environment);
            lua_setupvalue(L, -2, 1); /* a chunk of text always has this one */
        }
        return 1;
    }
    if (lua_isstring(L, -1) && g_str_has_prefix(lua_tostring(L, -1), "attempt to load a binary"))
        lua_pushliteral(L, "loading bytecode is not allowed; it needs --trusted");
    luaL_pushfail(L);
    lua_insert(L, -2);
    return 2;
}

static int load(lua_State *L)
{
    struct source source = {};
    source.rest = lua_tolstring(L, CHUNK, &source.length);
    if (!source.rest)
        luaL_checktype(L, CHUNK, LUA_TFUNCTION);
    const char *name = luaL_optstring(L, NAME, source.rest ? source.rest : "=(load)");
    const char *mode = text_mode(L, MODE);
    int environment = lua_isnone(L, ENVIRONMENT) ? 0 : ENVIRONMENT;
    lua_settop(L, PIECE);
    return conclude(L, lua_load(L, read_slice, &source, name, mode), environment);
}

static int loadfile(lua_State *L)
{
    if (lua_isnoneornil(L, 1))
        raise_untrusted(L, "reading standard input");
    const char *path = check_text(L, 1), *mode = text_mode(L, 2);
    int environment = lua_isnone(L, 3) ? 0 : 3;
    char real[PATH_MAX];
    struct caucus_error error;
    if (readable_resolve(script_of(L), path, real, &error))
        return conclude(L, luaL_loadfilex(L, path, mode), environment);
    lua_pushfstring(L, "cannot open %s", error.message);
    return conclude(L, LUA_ERRFILE, 0);
}

static int return_results(lua_State *L, int, lua_KContext)
{
    return lua_gettop(L) - 1;
}

static int dofile(lua_State *L)
{
    lua_settop(L, 1);
    if (loadfile(L) != 1)
        return lua_error(L);
    lua_callk(L, 0, LUA_MULTRET, 0, return_results);
    return return_results(L, LUA_OK, 0);
}

/* Lua runs a finalizer with hooks off. It looks for one only at this moment. */
static int setmetatable(lua_State *L)
{
    if (lua_istable(L, 2)) {
        lua_pushliteral(L, "__gc");
        if (lua_rawget(L, 2) != LUA_TNIL)
            raise_untrusted(L, "a __gc metamethod");
        lua_pop(L, 1);
    }
    return continue_as_stock(L);
}

static int collectgarbage(lua_State *L)
{
    static const char *const tuning[] = {"stop",         "setpause",    "setstepmul",
                                         "generational", "incremental", nullptr};
    if (g_strv_contains(tuning, luaL_optstring(L, 1, "collect")))
        raise_untrusted(L, "stopping or tuning the garbage collector");
    return continue_as_stock(L);
}

void confine_base_library(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"load", load}, {"loadfile", loadfile}, {"dofile", dofile}, {nullptr, nullptr}};
    luaL_setfuncs(L, functions, 0);
    wrap_function(L, "setmetatable", setmetatable);
    wrap_function(L, "collectgarbage", collectgarbage);
}
