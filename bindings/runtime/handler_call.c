/* The seam's call of a handler: JSON in, JSON out. */
#include "runtime/handler_call.h"

#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/call.h"
#include "runtime/failure.h"
#include "runtime/json_bridge.h"

#define TAGGED_TYPE "caucus.tagged"
#define KNOWN_ARGUMENTS "caucus.known_arguments"

enum { MAX_KNOWN_ARGUMENTS = 256 };

void mark_with_tag(lua_State *L, const char *tag)
{
    *(const char **)new_object(L, sizeof tag, TAGGED_TYPE, (const luaL_Reg[]){{nullptr, nullptr}}) =
        tag;
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 1);
}

const char *remove_tag(lua_State *L, int index)
{
    const char **tagged = luaL_testudata(L, index, TAGGED_TYPE);
    if (!tagged)
        return nullptr;
    lua_getiuservalue(L, index, 1);
    const char *tag = *tagged;
    lua_replace(L, index);
    return tag;
}

/* The handler's first two results are on the stack. */
static int take_results(lua_State *L, int, lua_KContext)
{
    struct call *call = script_of(L)->current;
    if (lua_isnil(L, 1) && !lua_isnil(L, 2)) {
        lua_pushfstring(L, "it returned nil, %s", failure_push_text(L, 2));
        return lua_error(L);
    }
    if (!call->request.wants_value)
        return 0;
    call->tag = remove_tag(L, 1);
    if (!lua_isnil(L, 1))
        call->value = json_take(L, 1);
    return 0;
}

/* The table of known arguments counts its entries at index 0, and starts afresh when it is full,
 * or half of the script's memory is. */
static void push_known(lua_State *L, const char *name, json_t *value)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, KNOWN_ARGUMENTS);
    int known = lua_gettop(L);
    if (lua_getfield(L, known, name) == LUA_TNIL) {
        lua_rawgeti(L, known, 0);
        const struct guard *guard = &script_of(L)->guard;
        lua_Integer count =
            guard->used > guard->allowed / 2 ? 0 : lua_tointeger(L, -1) % MAX_KNOWN_ARGUMENTS;
        if (count == 0) {
            lua_newtable(L);
            lua_copy(L, -1, known);
            lua_setfield(L, LUA_REGISTRYINDEX, KNOWN_ARGUMENTS);
        }
        lua_pushinteger(L, count + 1);
        lua_rawseti(L, known, 0);
        json_push(L, value);
        lua_pushvalue(L, -1);
        lua_setfield(L, known, name);
    }
    lua_replace(L, known);
    lua_settop(L, known);
}

/* Of the function on top of the stack. */
static int parameter_count(lua_State *L)
{
    lua_Debug function;
    if (!lua_isfunction(L, -1))
        return 0;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">u", &function);
    return function.isvararg ? INT_MAX : function.nparams;
}

/* The stack has the handler, its arguments, and then the list that replaces the second. */
static int run_with_list(lua_State *L, int status, lua_KContext context)
{
    lua_replace(L, 3);
    lua_callk(L, lua_gettop(L) - 1, 2, 0, take_results);
    return take_results(L, status, context);
}

static int run_handler(lua_State *L)
{
    struct call_request *request = &script_of(L)->current->request;
    script_push_handler(L, request->handler);
    /* What the handler does not take, such as a large report, is never converted. */
    int count = 0, taken = MIN(parameter_count(L), (int)G_N_ELEMENTS(request->arguments));
    for (; count < taken && request->arguments[count]; count++) {
        if (count == 0 && request->first_is_known_as)
            push_known(L, request->first_is_known_as, request->arguments[0]);
        else
            json_push(L, request->arguments[count]);
        json_decref(g_steal_pointer(&request->arguments[count]));
    }
    if (request->second_as_texts && count >= 2) {
        lua_pushcfunction(L, json_push_list);
        lua_pushlightuserdata(L, (void *)request->second_as_texts);
        lua_callk(L, 1, 1, 0, run_with_list);
        return run_with_list(L, LUA_OK, 0);
    }
    if (request->native)
        count = module_push_arguments(L, request->handler, script_of(L)->current->context);
    lua_callk(L, count, 2, 0, take_results);
    return take_results(L, LUA_OK, 0);
}

struct call *script_call(struct script *script, const struct call_request *request, call_done *done,
                         void *context)
{
    return call_new(script, run_handler, request, done, context);
}
