#include "runtime/require.h"

#include <string.h>

#include "core/error.h"
#include "core/secrets.h"
#include "modules/modules.h"
#include "runtime/arguments.h"

struct loading {
    lua_State *L;
    int status;
};

/* The only bytecode that we load is what script_compile made. */
static void load_chunk(void *context, GBytes *chunk)
{
    struct loading *loading = context;
    size_t size;
    const char *bytes = g_bytes_get_data(chunk, &size);
    loading->status = luaL_loadbufferx(loading->L, bytes, size, "=script", "b");
}

bool push_chunk(lua_State *L, const char *module, struct caucus_error *error)
{
    struct loading loading = {L, LUA_OK};
    return program_lend_chunk(script_of(L)->program, module, load_chunk, &loading, error) &&
           (loading.status == LUA_OK || fail(error, CAUCUS_LIMIT, "%s", lua_tostring(L, -1)));
}

static void check_not_secret(lua_State *L, const char *name, const char *file)
{
    const char *folder = program_folder(script_of(L)->program);
    const char *bar =
        folder ? secrets_bar_file(agent_of(L), lua_pushfstring(L, "%s/%s", folder, file)) : nullptr;
    if (bar)
        raise_error(L, "cannot load module '%s': %s", name, bar);
}

/* Dots become slashes, so no name leads out of the script's folder. */
static bool push_file_loader(lua_State *L, const char *name)
{
    static const char *const patterns[] = {"%s.lua", "%s/init.lua"};
    const char *stem = luaL_gsub(L, name, ".", "/");
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        struct caucus_error why;
        const char *file = lua_pushfstring(L, patterns[i], stem);
        check_not_secret(L, name, file);
        if (push_chunk(L, file, &why))
            return true;
        if (why.code != CAUCUS_NOT_FOUND)
            raise_error(L, "cannot load module '%s': %s", name, why.message);
    }
    return false;
}

static bool push_loader(lua_State *L, const char *name)
{
    if (module_push_opener(L, name) || push_file_loader(L, name))
        return true;
    lua_pushvalue(L, lua_upvalueindex(1));
    return lua_isfunction(L, -1);
}

/* Also a searcher, so that Lua's own list of where it looked includes ours. */
static int explain_absence(lua_State *L)
{
    const char *stem = luaL_gsub(L, luaL_checkstring(L, 1), ".", "/");
    lua_pushfstring(L, "it is not one of the host's (%s), and there is no %s.lua beside the script",
                    module_push_names(L), stem);
    return 1;
}

static int require(lua_State *L)
{
    enum { NAME = 1, LOADED };
    const char *name = check_text(L, NAME);
    lua_settop(L, NAME);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, LOADED, name);
    if (lua_toboolean(L, -1))
        return 1;
    if (!push_loader(L, name)) {
        explain_absence(L);
        raise_error(L, "module '%s' not found: %s (installed and C modules need --trusted)", name,
                    lua_tostring(L, -1));
    }

    lua_pushvalue(L, NAME);
    lua_call(L, 1, 1);
    if (lua_isnil(L, -1) && lua_getfield(L, LOADED, name) == LUA_TNIL)
        lua_pushboolean(L, true);
    lua_pushvalue(L, -1);
    lua_setfield(L, LOADED, name);
    return 1;
}

void require_install(lua_State *L)
{
    if (agent_of(L)->worker->config->trusted) {
        lua_getglobal(L, "package");
        lua_getfield(L, -1, "searchers");
        lua_pushcfunction(L, explain_absence);
        lua_rawseti(L, -2, luaL_len(L, -2) + 1);
        lua_pop(L, 2);
    }
    lua_getglobal(L, "require");
    lua_pushcclosure(L, require, 1);
    lua_setglobal(L, "require");
}
