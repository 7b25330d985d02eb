/* The `caucus.scratchpad` module: an agent's notes on one deliberation. */
#include "deliberation/scratchpad.h"
#include "core/bounds.h"
#include "core/error.h"
#include "core/text.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

/* Pushes the job of the context at index 1. nullptr if it names none. */
static const char *push_job(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    check_not_loading(L);
    const char *job =
        lua_getfield(L, 1, "session_id") == LUA_TSTRING ? lua_tostring(L, -1) : nullptr;
    return text_is_id(job) ? job : nullptr;
}

/* scratchpad.read(context) -> text */
static int read_notes(lua_State *L)
{
    const char *job = push_job(L);
    json_t *text = nullptr;
    struct caucus_error error;
    if (job && !scratchpad_read(agent_of(L), job, &text, &error))
        raise_error(L, "%s", error.message); /* "" would pass for no notes */
    if (text)
        json_push_owned(L, text);
    else if (lua_getfield(L, 1, "scratchpad") != LUA_TSTRING)
        lua_pushliteral(L, "");
    return 1;
}

/* scratchpad.write(context, text) -> true | nil, message, code. Yields until it is durable. */
static int write_notes(lua_State *L)
{
    luaL_checktype(L, 2, LUA_TSTRING);
    const char *job = push_job(L);
    struct caucus_error error;
    if (!job) {
        fail(&error, CAUCUS_NOT_FOUND, "the context has no session_id to keep the notes under");
        return push_failure(L, &error);
    }
    const char *json = json_encode(L, 2, MAX_MESSAGE_BYTES)->str;
    struct wait *wait = wait_begin(L);
    return await_store(L, wait, scratchpad_write(agent_of(L), job, json, on_stored, wait, &error),
                       &error);
}

int open_scratchpad(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"read", read_notes}, {"write", write_notes}, {nullptr, nullptr}};
    luaL_newlib(L, functions);
    return 1;
}
