/* PATTERN|SUBJECT|REPLACEMENT. Our matcher must agree with Lua's. Both are kept short, since Lua's
 * can take exponential time. */
#include <lualib.h>

#include "script.h"

enum { MOST_PATTERN_BYTES = 14, MOST_SUBJECT_BYTES = 16 };
enum { PATTERN = 2, SUBJECT, REPLACEMENT, OURS, STOCK };

/* Pushes the results or the error, and returns how many. */
static int call(lua_State *L, int library, const char *name)
{
    int base = lua_gettop(L);
    luaL_checkstack(L, LUA_MINSTACK, nullptr);
    lua_getfield(L, library, name);
    lua_pushvalue(L, SUBJECT);
    lua_pushvalue(L, PATTERN);
    if (g_str_equal(name, "gsub"))
        lua_pushvalue(L, REPLACEMENT);
    lua_pcall(L, lua_gettop(L) - base - 1, LUA_MULTRET, 0);
    return lua_gettop(L) - base;
}

static void push_field(lua_State *L, struct input *rest, size_t most)
{
    struct input field = take_field(rest);
    lua_pushlstring(L, field.text, MIN(field.length, most));
}

static int compare(lua_State *L)
{
    struct input *input = lua_touserdata(L, 1);
    push_field(L, input, MOST_PATTERN_BYTES);
    push_field(L, input, MOST_SUBJECT_BYTES);
    push_field(L, input, MOST_SUBJECT_BYTES);
    lua_getglobal(L, LUA_STRLIBNAME);
    luaL_requiref(L, "stock", luaopen_string, false);
    for (const char *const *name = (const char *const[]){"find", "match", "gsub", nullptr}; *name;
         name++) {
        int count = call(L, OURS, *name);
        g_assert_cmpint(call(L, STOCK, *name), ==, count);
        for (int i = STOCK + 1; i <= STOCK + count; i++)
            g_assert_true(lua_rawequal(L, i, i + count));
        lua_settop(L, STOCK);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    run_in_script(compare, &(struct input){(const char *)data, size});
    return 0;
}
