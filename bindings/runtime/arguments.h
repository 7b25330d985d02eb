/* arguments.h: what every Lua function does at its edges. Mistakes raise; refusals return. */
#pragma once

#include "runtime/runtime.h"

/* luaL_error, known not to return. The format is lua_pushfstring's. */
[[noreturn]] void raise_error(lua_State *L, const char *format, ...);
/* Pushes nil, message, code; returns 3. */
int push_failure(lua_State *L, const struct caucus_error *error);
/* Pushes all the arguments as one string, each as tostring spells it. */
void push_joined(lua_State *L, const char *separator);

/* Raises at the script's top level, which may have no effects. */
void check_not_loading(lua_State *L);
/* A string with no NUL in it; a number will not do. */
const char *check_text(lua_State *L, int index);
/* Zero or more; math.huge is allowed. */
double check_seconds(lua_State *L, int index);

/* Checks that the argument is absent, nil, or a table with only these `keys`, which end in nullptr.
 * The functions below then read it. Strings stay valid while the table holds them. */
void check_options(lua_State *L, int index, const char *const *keys);
/* Pushes the option, or nil, and returns whether it is set. Raises if it is not of `type`,
 * which is LUA_TNONE for any. */
bool push_option(lua_State *L, int index, const char *key, int type);
const char *text_option(lua_State *L, int index, const char *key, const char *otherwise);
double seconds_option(lua_State *L, int index, const char *key, double otherwise);
bool switch_option(lua_State *L, int index, const char *key);
lua_Integer count_option(lua_State *L, int index, const char *key, lua_Integer otherwise,
                         lua_Integer least, lua_Integer most);
/* From 1 to `most`, which is also the default. */
size_t bytes_option(lua_State *L, int index, const char *key, size_t most);

/* Pushes a zeroed userdata with `methods` and one user value. A script can reach neither its
 * metatable nor a method whose name starts with "__". */
void *new_object(lua_State *L, size_t size, const char *type, const luaL_Reg *methods);
/* Pushes such a metatable, which is made at its first use. */
void push_metatable(lua_State *L, const char *type, const luaL_Reg *methods);

/* Replaces the field `name` of the table on top with `wrapper`, whose upvalue is the old value. */
void wrap_function(lua_State *L, const char *name, lua_CFunction wrapper);
