/* The bridge from JSON to Lua. */
#include "runtime/json_bridge.h"

#include "core/json.h"
#include "runtime/arguments.h"

enum { MANY_MEMBERS = 64, MEMBERS_PER_KIB = 6 };

void json_push_null(lua_State *L)
{
    lua_pushlightuserdata(L, nullptr);
}

void json_mark_array(lua_State *L)
{
    luaL_newmetatable(L, JSON_ARRAY_TYPE);
    /* A script can reach this metatable, and a finalizer would run outside its limits. */
    lua_pushliteral(L, "__gc");
    lua_pushnil(L);
    lua_rawset(L, -3);
    lua_setmetatable(L, -2);
}

static void push_array(lua_State *L, json_t *array)
{
    size_t size = json_array_size(array);
    luaL_checkstack(L, 3, nullptr);
    lua_createtable(L, (int)size, 0);
    json_mark_array(L);
    for (size_t i = 0; i < size; i++) {
        json_push(L, json_array_get(array, i));
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static void push_object(lua_State *L, json_t *object)
{
    int size = (int)json_object_size(object);
    luaL_checkstack(L, 3, nullptr);
    /* None of what follows is garbage, so credit the collector with it: a small heap would else be
     * collected again at each doubling. */
    if (size >= MANY_MEMBERS)
        lua_gc(L, LUA_GCSTEP, -size / MEMBERS_PER_KIB);
    lua_createtable(L, 0, size);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        lua_pushlstring(L, json_object_iter_key(at), json_object_iter_key_len(at));
        json_push(L, json_object_iter_value(at));
        lua_rawset(L, -3);
    }
}

void json_push(lua_State *L, json_t *value)
{
    switch (json_typeof(value)) {
    case JSON_OBJECT: push_object(L, value); break;
    case JSON_ARRAY: push_array(L, value); break;
    case JSON_STRING:
        lua_pushlstring(L, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER: lua_pushinteger(L, json_integer_value(value)); break;
    case JSON_REAL: lua_pushnumber(L, json_real_value(value)); break;
    case JSON_TRUE:
    case JSON_FALSE: lua_pushboolean(L, json_is_true(value)); break;
    case JSON_NULL: json_push_null(L); break;
    }
}

static int push_protected(lua_State *L)
{
    json_push(L, lua_touserdata(L, 1));
    return 1;
}

void json_push_owned(lua_State *L, json_t *value)
{
    lua_pushcfunction(L, push_protected);
    lua_pushlightuserdata(L, value);
    int status = lua_pcall(L, 1, 1, 0);
    json_decref(value);
    if (status != LUA_OK)
        lua_error(L);
}

int json_push_decoded(lua_State *L, int index)
{
    struct caucus_error error;
    json_t *value = json_parse_within(lua_tostring(L, index), lua_rawlen(L, index),
                                      script_of(L)->guard.allowed, &error);
    if (!value)
        return push_failure(L, &error);
    json_push_owned(L, value);
    return 1;
}
