/* The table functions whose work a mere number, or a __len, can make endless. concat and unpack
 * need no help: each step takes memory, meets an element that exists, or calls a metamethod. */
#include "runtime/arguments.h"
#include "runtime/guard.h"
#include "sandbox/libraries.h"

enum { STEPS_PER_CHECK = 1024, SHORT_LIST = 100000 };

/* A userdata may act as a table through its metamethods. */
static void check_table(lua_State *L, int index)
{
    if (lua_type(L, index) != LUA_TUSERDATA)
        luaL_checktype(L, index, LUA_TTABLE);
}

/* Copies `count` elements of the table at index 1. */
static void copy(lua_State *L, lua_Integer from, int target, lua_Integer to, lua_Integer count,
                 bool backwards)
{
    for (lua_Integer done = 0; done < count; done++) {
        lua_Integer offset = backwards ? count - 1 - done : done;
        lua_geti(L, 1, from + offset);
        lua_seti(L, target, to + offset);
        if (done % STEPS_PER_CHECK == STEPS_PER_CHECK - 1)
            guard_check(L);
    }
}

static int table_move(lua_State *L)
{
    lua_Integer first = luaL_checkinteger(L, 2), last = luaL_checkinteger(L, 3);
    lua_Integer to = luaL_checkinteger(L, 4);
    int target = lua_isnoneornil(L, 5) ? 1 : 5;
    check_table(L, 1);
    check_table(L, target);
    if (first <= last) {
        lua_Unsigned span = (lua_Unsigned)last - (lua_Unsigned)first;
        luaL_argcheck(L, span < LUA_MAXINTEGER, 3, "too many elements to move");
        luaL_argcheck(L, to <= LUA_MAXINTEGER - (lua_Integer)span, 4, "destination wrap around");
        bool overlaps = first < to && to <= last && lua_compare(L, 1, target, LUA_OPEQ);
        copy(L, first, target, to, (lua_Integer)span + 1, overlaps);
    }
    lua_pushvalue(L, target);
    return 1;
}

static bool is_position(lua_Integer position, lua_Integer length)
{
    return position >= 1 && position - 1 <= length;
}

static int table_insert(lua_State *L)
{
    if (lua_gettop(L) != 3)
        return continue_as_stock(L);
    check_table(L, 1);
    lua_Integer length = luaL_len(L, 1), position = luaL_checkinteger(L, 2);
    luaL_argcheck(L, is_position(position, length) && length < LUA_MAXINTEGER, 2,
                  "position out of bounds");
    if (position <= length)
        copy(L, position, 1, position + 1, length - position + 1, true);
    lua_seti(L, 1, position);
    return 0;
}

static int table_remove(lua_State *L)
{
    check_table(L, 1);
    lua_Integer length = luaL_len(L, 1), position = luaL_optinteger(L, 2, length);
    luaL_argcheck(L, position == length || is_position(position, length), 2,
                  "position out of bounds");
    lua_geti(L, 1, position);
    if (position < length)
        copy(L, position + 1, 1, position, length - position, false);
    lua_pushnil(L);
    lua_seti(L, 1, MAX(position, length));
    return 1;
}

static int less_than(lua_State *L)
{
    lua_pushboolean(L, lua_compare(L, 1, 2, LUA_OPLT));
    return 1;
}

/* The hook sees each call of a comparison, so a long sort is given one, though that is slower. */
static int table_sort(lua_State *L)
{
    if (lua_isnoneornil(L, 2) && lua_istable(L, 1) && luaL_len(L, 1) > SHORT_LIST) {
        lua_settop(L, 1);
        lua_pushcfunction(L, less_than);
    }
    return continue_as_stock(L);
}

void guard_table_library(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"move", table_move}, {"remove", table_remove}, {nullptr, nullptr}};
    luaL_setfuncs(L, functions, 0);
    wrap_function(L, "insert", table_insert);
    wrap_function(L, "sort", table_sort);
}
