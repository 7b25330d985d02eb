#include "runtime/failure.h"

#include <string.h>

#include "core/error.h"

struct inquest {
    lua_State *thread;
    char *text;
};

const char *failure_push_text(lua_State *L, int index)
{
    index = lua_absindex(L, index);
    bool plain_table =
        lua_istable(L, index) && luaL_getmetafield(L, index, "__tostring") == LUA_TNIL;
    if (plain_table && lua_getfield(L, index, "message") == LUA_TSTRING)
        return lua_tostring(L, -1);
    return luaL_tolstring(L, index, nullptr);
}

static int describe(lua_State *L)
{
    struct inquest *inquest = lua_touserdata(L, 1);
    lua_xmove(inquest->thread, L, 1);
    lua_pushvalue(L, -1);
    lua_xmove(L, inquest->thread, 1); /* it stays there too, for the variables yet to close */
    inquest->text = g_strdup(failure_push_text(L, -1));
    return 0;
}

void failure_describe(struct script *script, lua_State *thread, struct caucus_error *error)
{
    struct inquest inquest = {thread, nullptr};
    script_protect(script, describe, &inquest, nullptr);
    fail(error, CAUCUS_SCRIPT, "%s", inquest.text ? inquest.text : "an error with no text");
    g_free(inquest.text);
}

void failure_push_traceback(lua_State *L, lua_State *thread, int level)
{
    static const char host_frame[] = "\n\t[C]: in ?";
    luaL_checkstack(L, LUA_MINSTACK,
                    nullptr); /* before 5.4.7, luaL_traceback reserves too little */
    luaL_traceback(L, thread, nullptr, level);
    size_t length;
    const char *text = lua_tolstring(L, -1, &length);
    if (g_str_has_suffix(text, host_frame))
        length -= strlen(host_frame);
    if (memchr(text, '\n', length))
        lua_pushlstring(L, text, length);
    else
        lua_pushnil(L);
    lua_remove(L, -2);
}

static int trace(lua_State *L)
{
    struct inquest *inquest = lua_touserdata(L, 1);
    failure_push_traceback(L, inquest->thread, 0);
    inquest->text = g_strdup(lua_tostring(L, -1));
    return 0;
}

char *failure_traceback(struct script *script, lua_State *thread)
{
    struct inquest inquest = {thread, nullptr};
    script_protect(script, trace, &inquest, nullptr);
    return inquest.text;
}
