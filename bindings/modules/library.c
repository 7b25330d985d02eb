/* Modules that are written in Lua, over a few functions in C. */
#include <string.h>

#include "core/embedded.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/text_list.h"

/* check_options(options, keys), so that an unknown key is refused as in every other module. */
static int check_options_for_lua(lua_State *L)
{
    lua_settop(L, 2);
    check_options(L, 1, to_text_list(L, "keys"));
    return 0;
}

/* valid_text(bytes) -> text, with U+FFFD for what is not UTF-8 */
static int valid_text(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    GString *text = script_scratch(L);
    char *valid = g_utf8_make_valid(bytes, (gssize)length);
    g_string_assign(text, valid);
    g_free(valid);
    lua_pushlstring(L, text->str, text->len);
    return 1;
}

int open_library(lua_State *L, const char *path, const luaL_Reg *natives)
{
    static const luaL_Reg common[] = {
        {"check_options", check_options_for_lua}, {"valid_text", valid_text}, {nullptr, nullptr}};
    const char *text = embedded_text(path);
    if (luaL_loadbufferx(L, text, strlen(text), lua_pushfstring(L, "@%s", path), "t") != LUA_OK)
        return lua_error(L);
    luaL_newlib(L, common);
    luaL_setfuncs(L, natives, 0);
    lua_call(L, 1, 1);
    return 1;
}
