/* `cjson` and `cjson.safe`. lua-cjson works outside the script's limits, recurses as deep as it is
 * told to, and ends the process when memory runs out, so each job is measured before it gets it. */
#include <math.h>

#include <lua.h>

#include <lua-cjson.h> /* needs lua.h first */

#include "core/bounds.h"
#include "core/json.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/guard.h"

enum { MAX_DEPTH = 1000, BYTES_PER_VALUE = 2 };
constexpr size_t LOAN_BYTES = SIZE_MAX / 4;

/* The upvalues of each function. */
#define STOCK lua_upvalueindex(1)
#define SPARSE_SETTINGS lua_upvalueindex(2)
#define IS_SAFE lua_upvalueindex(3)

static int call_stock(lua_State *L)
{
    lua_pushvalue(L, STOCK);
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

/* lua-cjson loses its buffer if Lua is refused memory, so the limit waits until it has returned. */
static int call_stock_on_loan(lua_State *L)
{
    struct guard *guard = &script_of(L)->guard;
    lua_pushvalue(L, STOCK);
    lua_insert(L, 1);
    guard_lend(guard, LOAN_BYTES);
    int status = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
    guard_reclaim(guard, LOAN_BYTES);
    if (status != LUA_OK)
        return lua_error(L);
    if (guard->used > guard->allowed)
        lua_newtable(L); /* this collects, and meets the limit if that does not help */
    lua_settop(L, 1);
    return 1;
}

struct measure {
    double ratio, safe; /* as set by encode_sparse_array */
    double bytes;       /* a low estimate of the text's length */
};

static void add_bytes(lua_State *L, struct measure *measure, double bytes)
{
    measure->bytes += bytes;
    if (measure->bytes > MAX_JSON_BYTES)
        raise_error(L, "Cannot serialise, larger than %d MiB", MAX_JSON_BYTES / MEBIBYTE);
}

static double least_bytes(lua_State *L, int index)
{
    return BYTES_PER_VALUE + (lua_type(L, index) == LUA_TSTRING ? (double)lua_rawlen(L, index) : 0);
}

/* Of the value on top of the stack. */
static void measure_value(lua_State *L, struct measure *measure, int depth)
{
    add_bytes(L, measure, least_bytes(L, -1));
    if (!lua_istable(L, -1))
        return;
    if (depth > MAX_DEPTH)
        raise_error(L, "Cannot serialise, excessive nesting (%d)", depth);
    guard_check(L);
    luaL_checkstack(L, 4, nullptr);

    double items = 0, highest = 0;
    bool list = true;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        items++;
        if (lua_type(L, -2) == LUA_TNUMBER) {
            highest = fmax(highest, lua_tonumber(L, -2));
        } else {
            list = false;
            add_bytes(L, measure, least_bytes(L, -2));
        }
        measure_value(L, measure, depth + 1);
    }
    if (measure->ratio > 0)
        highest = fmin(highest, fmax(items * measure->ratio, measure->safe));
    if (list) /* its holes become nulls */
        add_bytes(L, measure, fmax(highest - items, 0) * sizeof "null");
}

static int encode(lua_State *L)
{
    lua_pushvalue(L, SPARSE_SETTINGS);
    lua_call(L, 0, 3);
    struct measure measure = {.ratio = lua_tonumber(L, -2), .safe = lua_tonumber(L, -1)};
    lua_pop(L, 3);
    if (lua_gettop(L) == 1)
        measure_value(L, &measure, 1);
    return call_stock_on_loan(L);
}

static int decode(lua_State *L)
{
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    if (length > MAX_JSON_BYTES)
        raise_error(L, "JSON is larger than %d MiB", MAX_JSON_BYTES / MEBIBYTE);
    struct caucus_error error;
    if (!json_could_fit(text, length, script_of(L)->guard.allowed, &error))
        raise_error(L, "%s", error.message);
    return call_stock_on_loan(L);
}

static int set_depth(lua_State *L)
{
    if (luaL_optinteger(L, 1, 0) > MAX_DEPTH)
        raise_error(L, "the depth can be at most %d", MAX_DEPTH);
    return call_stock(L);
}

/* A kept buffer would not count against the memory limit, so this only reports. */
static int keep_buffer(lua_State *L)
{
    lua_settop(L, 0);
    return call_stock(L);
}

static int new_instance(lua_State *L)
{
    return lua_toboolean(L, IS_SAFE) ? open_cjson_safe(L) : open_cjson(L);
}

static int open_instance(lua_State *L, bool safe)
{
    static const luaL_Reg wrappers[] = {
        {"encode", encode},
        {"decode", decode},
        {"encode_max_depth", set_depth},
        {"decode_max_depth", set_depth},
        {"encode_keep_buffer", keep_buffer},
        {"new", new_instance},
    };
    luaopen_cjson(L);
    int module = lua_gettop(L);
    lua_getfield(L, module, "encode_keep_buffer");
    lua_pushboolean(L, false);
    lua_call(L, 1, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(wrappers); i++) {
        lua_getfield(L, module, wrappers[i].name);
        lua_getfield(L, module, "encode_sparse_array");
        lua_pushboolean(L, safe);
        lua_pushcclosure(L, wrappers[i].func, 3);
        lua_setfield(L, module, wrappers[i].name);
    }
    return 1;
}

int open_cjson(lua_State *L)
{
    return open_instance(L, false);
}

/* Turns the error of its upvalue into nil, message. */
static int call_safely(lua_State *L)
{
    lua_pushvalue(L, STOCK);
    lua_insert(L, 1);
    if (lua_pcall(L, lua_gettop(L) - 1, 1, 0) == LUA_OK)
        return 1;
    lua_pushnil(L);
    lua_insert(L, -2);
    return 2;
}

int open_cjson_safe(lua_State *L)
{
    open_instance(L, true);
    wrap_function(L, "encode", call_safely);
    wrap_function(L, "decode", call_safely);
    return 1;
}
