/* The `caucus.json` module. */
#include "core/bounds.h"
#include "modules/modules.h"
#include "runtime/json_bridge.h"

/* json.encode(value) -> text */
static int encode(lua_State *L)
{
    luaL_checkany(L, 1);
    const GString *text = json_encode(L, 1, MAX_JSON_BYTES);
    lua_pushlstring(L, text->str, text->len);
    return 1;
}

/* json.decode(text) -> value | nil, message, code */
static int decode(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TSTRING);
    return json_push_decoded(L, 1);
}

/* json.array([list]) -> the list, marked so that it is an array even when empty */
static int array(lua_State *L)
{
    if (lua_isnoneornil(L, 1)) {
        lua_newtable(L);
    } else {
        luaL_checktype(L, 1, LUA_TTABLE);
        lua_settop(L, 1);
    }
    json_mark_array(L);
    return 1;
}

int open_json(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"encode", encode}, {"decode", decode}, {"array", array}, {nullptr, nullptr}};
    luaL_newlib(L, functions);
    json_push_null(L);
    lua_setfield(L, -2, "null");
    return 1;
}
