/* The modules that the embedder added with caucus_add_module. */
#include "core/extension.h"
#include "core/bounds.h"
#include "modules/modules.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

static void on_answer(void *wait, json_t *value, const struct caucus_error *error)
{
    if (value || error)
        wait_answer(wait, value, error);
    else
        wait_finish(wait, (struct outcome){});
}

static void abandon(void *call)
{
    extension_abandon(call);
}

static const char *encode_arguments(lua_State *L)
{
    int count = lua_gettop(L);
    lua_createtable(L, count, 0);
    json_mark_array(L);
    for (int i = 1; i <= count; i++) {
        if (lua_isnil(L, i))
            json_push_null(L);
        else
            lua_pushvalue(L, i);
        lua_rawseti(L, -2, i);
    }
    return json_encode(L, count + 1, MAX_MESSAGE_BYTES)->str;
}

/* module.name(...) -> value | nil, message, code. Yields. */
static int call_function(lua_State *L)
{
    const struct extension *extension = lua_touserdata(L, lua_upvalueindex(1));
    const struct caucus_function *function = lua_touserdata(L, lua_upvalueindex(2));
    const char *arguments = encode_arguments(L);
    struct wait *wait = wait_begin(L);
    struct caucus_call *call =
        extension_call(agent_of(L), extension, function, arguments, on_answer, wait);
    return wait_suspend(L, abandon, call, function->timeout > 0 ? function->timeout : INFINITY);
}

static int open_extension(lua_State *L)
{
    struct extension *extension = lua_touserdata(L, lua_upvalueindex(1));
    lua_newtable(L);
    for (struct caucus_function *function = extension->functions; function->name; function++) {
        lua_pushlightuserdata(L, extension);
        lua_pushlightuserdata(L, function);
        lua_pushcclosure(L, call_function, 2);
        lua_setfield(L, -2, function->name);
    }
    return 1;
}

bool extension_push_opener(lua_State *L, const char *name)
{
    const struct extension *extension = extension_find(agent_of(L)->worker->host, name);
    if (!extension)
        return false;
    lua_pushlightuserdata(L, (void *)extension);
    lua_pushcclosure(L, open_extension, 1);
    return true;
}
