#include "runtime/text_list.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/arguments.h"

static void append(lua_State *L, int list)
{
    lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

/* Moves the value on top of the stack to the end of `list`, as text. */
static void append_text(lua_State *L, int list, const char *what)
{
    if (!lua_isstring(L, -1) && !lua_isboolean(L, -1))
        raise_error(L, "%s must hold strings, numbers or booleans, not a %s", what,
                    luaL_typename(L, -1));
    size_t length;
    const char *text = luaL_tolstring(L, -1, &length);
    if (strlen(text) != length)
        raise_error(L, "%s holds a NUL byte", what);
    append(L, list);
    lua_pop(L, 1);
}

/* Replaces the list of strings on top of the stack with an array that keeps it alive. */
static const char **to_array(lua_State *L)
{
    size_t count = lua_rawlen(L, -1);
    const char **array = lua_newuserdatauv(L, (count + 1) * sizeof *array, 1);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, -2, (lua_Integer)i + 1);
        array[i] = lua_tostring(L, -1);
        lua_pop(L, 1);
    }
    array[count] = nullptr;
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 1);
    return array;
}

const char **to_text_list(lua_State *L, const char *what)
{
    int table = lua_gettop(L);
    luaL_checkstack(L, LUA_MINSTACK, nullptr);
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
        count++;
    lua_newtable(L);
    for (lua_Integer i = 1; i <= count; i++) {
        if (lua_rawgeti(L, table, i) == LUA_TNIL)
            raise_error(L, "%s must be a list, with no hole and no named key", what);
        append_text(L, table + 1, what);
    }
    lua_remove(L, table);
    return to_array(L);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char **push_sorted_names(lua_State *L, int table, const char *what)
{
    lua_newtable(L);
    int names = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING)
            raise_error(L, "%s must map names to values", what);
        lua_pushvalue(L, -2);
        append_text(L, names, what);
    }
    size_t count = lua_rawlen(L, names);
    const char **array = to_array(L);
    qsort(array, count, sizeof *array, compare_texts);
    return array;
}

/* Pops the value, or list of values, on top of the stack. */
static void append_pairs(lua_State *L, int pairs, const char *name, const char *what)
{
    if (!lua_istable(L, -1)) {
        lua_pushstring(L, name);
        append(L, pairs);
        append_text(L, pairs, what);
        return;
    }
    for (const char **value = to_text_list(L, what); *value; value++) {
        lua_pushstring(L, *value);
        append_pairs(L, pairs, name, what);
    }
    lua_pop(L, 1);
}

const char **to_text_pairs(lua_State *L, const char *what)
{
    int table = lua_gettop(L);
    luaL_checkstack(L, LUA_MINSTACK, nullptr);
    const char **name = push_sorted_names(L, table, what);
    lua_newtable(L);
    for (int pairs = lua_gettop(L); *name; name++) {
        lua_pushstring(L, *name);
        lua_rawget(L, table);
        append_pairs(L, pairs, *name, what);
    }
    lua_replace(L, table);
    lua_settop(L, table);
    return to_array(L);
}
