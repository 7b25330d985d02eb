/* caucus.subject. Its first reading waits for the record, so a script that never looks pays
 * nothing, and no agent's start depends on that server. */
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"
#include "sdk/sdk.h"

/* The module is at index 1, and the key at index 2. */
static int push_subject(lua_State *L, void *error)
{
    if (error) /* a field has no way to return it */
        raise_error(L, "cannot read caucus.subject from SUBJECT_DB_URL: %s", (const char *)error);
    json_push(L, subject_known(agent_of(L)));
    lua_pushvalue(L, 2);
    lua_pushvalue(L, -2);
    lua_rawset(L, 1);
    return 1;
}

static void on_fetched(void *wait, json_t *subject, const struct caucus_error *error)
{
    wait_finish(
        wait, (struct outcome){push_subject, g_free, subject ? nullptr : g_strdup(error->message)});
}

static void cancel_fetch(void *request)
{
    subject_cancel(request);
}

/* The module's __index. May yield. */
static int find_missing(lua_State *L)
{
    if (lua_type(L, 2) != LUA_TSTRING || !g_str_equal(lua_tostring(L, 2), "subject"))
        return 0;
    luaL_checktype(L, 1, LUA_TTABLE);
    check_can_wait(L); /* even if it is known, so that what reloads will also start */
    if (subject_known(agent_of(L)))
        return push_subject(L, nullptr);
    struct subject_request *request = subject_fetch(agent_of(L), on_fetched, wait_begin(L));
    return wait_suspend(L, cancel_fetch, request, INFINITY);
}

void add_subject(lua_State *L)
{
    if (!agent_of(L)->worker->config->subject_db_url)
        return;
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, find_missing);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
}
