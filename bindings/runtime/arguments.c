#include "runtime/arguments.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

void raise_error(lua_State *L, const char *format, ...)
{
    luaL_where(L, 1);
    va_list arguments;
    va_start(arguments, format);
    lua_pushvfstring(L, format, arguments);
    va_end(arguments);
    lua_concat(L, 2);
    lua_error(L);
    abort();
}

int push_failure(lua_State *L, const struct caucus_error *error)
{
    lua_pushnil(L);
    lua_pushstring(L, error->message);
    lua_pushstring(L, caucus_code_name(error->code));
    return 3;
}

void push_joined(lua_State *L, const char *separator)
{
    int count = lua_gettop(L);
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    for (int i = 1; i <= count; i++) {
        luaL_addstring(&line, i > 1 ? separator : "");
        luaL_tolstring(L, i, nullptr);
        luaL_addvalue(&line);
    }
    luaL_pushresult(&line);
}

void check_not_loading(lua_State *L)
{
    if (!script_of(L)->current)
        raise_error(L, "a script's top level only defines things; do this in a handler, such as "
                       "on_start");
}

static bool holds_nul(lua_State *L, int index)
{
    return strlen(lua_tostring(L, index)) != lua_rawlen(L, index);
}

const char *check_text(lua_State *L, int index)
{
    luaL_checktype(L, index, LUA_TSTRING);
    luaL_argcheck(L, !holds_nul(L, index), index, "contains a NUL byte");
    return lua_tostring(L, index);
}

double check_seconds(lua_State *L, int index)
{
    double seconds = luaL_checknumber(L, index);
    luaL_argcheck(L, seconds >= 0, index, "expected seconds, zero or more");
    return seconds;
}

[[noreturn]] static void raise_unknown_option(lua_State *L, const char *key,
                                              const char *const *keys)
{
    const char *meant = text_closest(key, keys);
    if (meant)
        raise_error(L, "unknown option '%s'; did you mean '%s'?", key, meant);
    luaL_Buffer known;
    luaL_buffinit(L, &known);
    for (const char *const *each = keys; *each; each++) {
        luaL_addstring(&known, each == keys ? "" : ", ");
        luaL_addstring(&known, *each);
    }
    luaL_pushresult(&known);
    raise_error(L, "unknown option '%s'; expected: %s", key, lua_tostring(L, -1));
}

void check_options(lua_State *L, int index, const char *const *keys)
{
    if (lua_isnoneornil(L, index)) {
        lua_settop(L, MAX(lua_gettop(L), index)); /* so that later pushes are not taken for it */
        return;
    }
    luaL_checktype(L, index, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        if (lua_type(L, -2) != LUA_TSTRING || !g_strv_contains(keys, lua_tostring(L, -2)))
            raise_unknown_option(L, luaL_tolstring(L, -2, nullptr), keys);
}

bool push_option(lua_State *L, int index, const char *key, int type)
{
    if (lua_isnil(L, index)) {
        lua_pushnil(L);
        return false;
    }
    lua_pushstring(L, key);
    int found = lua_rawget(L, index);
    if (found != LUA_TNIL && found != type && type != LUA_TNONE)
        raise_error(L, "option '%s' must be a %s, not a %s", key, lua_typename(L, type),
                    lua_typename(L, found));
    return found != LUA_TNIL;
}

const char *text_option(lua_State *L, int index, const char *key, const char *otherwise)
{
    bool set = push_option(L, index, key, LUA_TSTRING);
    if (set && holds_nul(L, -1))
        raise_error(L, "option '%s' contains a NUL byte", key);
    const char *text = set ? lua_tostring(L, -1) : otherwise;
    lua_pop(L, 1);
    return text;
}

double seconds_option(lua_State *L, int index, const char *key, double otherwise)
{
    double seconds = push_option(L, index, key, LUA_TNUMBER) ? lua_tonumber(L, -1) : otherwise;
    if (!(seconds >= 0))
        raise_error(L, "option '%s' must be seconds, zero or more", key);
    lua_pop(L, 1);
    return seconds;
}

bool switch_option(lua_State *L, int index, const char *key)
{
    bool on = push_option(L, index, key, LUA_TBOOLEAN) && lua_toboolean(L, -1);
    lua_pop(L, 1);
    return on;
}

lua_Integer count_option(lua_State *L, int index, const char *key, lua_Integer otherwise,
                         lua_Integer least, lua_Integer most)
{
    int whole = true;
    lua_Integer count =
        push_option(L, index, key, LUA_TNUMBER) ? lua_tointegerx(L, -1, &whole) : otherwise;
    if (!whole || count < least || count > most)
        raise_error(L, "option '%s' must be a whole number from %I to %I", key, least, most);
    lua_pop(L, 1);
    return count;
}

size_t bytes_option(lua_State *L, int index, const char *key, size_t most)
{
    return (size_t)count_option(L, index, key, (lua_Integer)most, 1, (lua_Integer)most);
}

static void fill_metatable(lua_State *L, const luaL_Reg *methods)
{
    lua_newtable(L);
    for (; methods->name; methods++) {
        lua_pushcfunction(L, methods->func);
        lua_setfield(L, g_str_has_prefix(methods->name, "__") ? -3 : -2, methods->name);
    }
    lua_setfield(L, -2, "__index");
    lua_pushboolean(L, false);
    lua_setfield(L, -2, "__metatable");
}

void push_metatable(lua_State *L, const char *type, const luaL_Reg *methods)
{
    if (luaL_getmetatable(L, type) != LUA_TNIL)
        return;
    /* Registered last, so that running out of memory cannot leave it half made. */
    lua_pop(L, 1);
    lua_newtable(L);
    fill_metatable(L, methods);
    lua_pushstring(L, type);
    lua_setfield(L, -2, "__name");
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, type);
}

void *new_object(lua_State *L, size_t size, const char *type, const luaL_Reg *methods)
{
    void *object = memset(lua_newuserdatauv(L, size, 1), 0, size);
    push_metatable(L, type, methods);
    lua_setmetatable(L, -2);
    return object;
}

void wrap_function(lua_State *L, const char *name, lua_CFunction wrapper)
{
    lua_getfield(L, -1, name);
    lua_pushcclosure(L, wrapper, 1);
    lua_setfield(L, -2, name);
}
