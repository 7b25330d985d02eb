/* caucus.store: JSON values that outlive reloads and restarts. */
#include "core/store.h"
#include "core/bounds.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

static const char *check_key(lua_State *L)
{
    const char *key = check_text(L, 1);
    if (lua_rawlen(L, 1) > MAX_KEY_BYTES)
        raise_error(L, "a store key is longer than %d bytes", MAX_KEY_BYTES);
    return key;
}

/* caucus.store.get(key) -> value | nil */
static int get(lua_State *L)
{
    const char *key = check_key(L);
    check_not_loading(L);
    json_t *value;
    struct caucus_error error;
    if (!store_get(agent_of(L), SCRIPT_SCOPE, key, &value, &error))
        raise_error(L, "%s", error.message); /* a nil would pass for "not set" */
    if (value)
        json_push_owned(L, value);
    else
        lua_pushnil(L);
    return 1;
}

void on_stored(void *wait)
{
    wait_succeed(wait, json_true());
}

static void detach(void *write)
{
    store_write_detach(write);
}

int await_store(lua_State *L, struct wait *wait, struct store_write *write,
                const struct caucus_error *error)
{
    if (!write)
        wait_fail(wait, error);
    return wait_suspend(L, detach, write, INFINITY);
}

/* caucus.store.set(key, value) -> true | nil, message, code. Yields until it is durable. */
static int set(lua_State *L)
{
    const char *key = check_key(L);
    luaL_checkany(L, 2);
    const char *json = lua_isnil(L, 2) ? nullptr : json_encode(L, 2, MAX_MESSAGE_BYTES)->str;
    struct wait *wait = wait_begin(L);
    struct caucus_error error;
    struct store_write *write =
        store_set(agent_of(L), SCRIPT_SCOPE, key, json, on_stored, wait, &error);
    return await_store(L, wait, write, &error);
}

/* caucus.store.delete(key) -> as set. Yields. */
static int delete_key(lua_State *L)
{
    lua_settop(L, 1);
    lua_pushnil(L);
    return set(L);
}

void add_store(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"get", get}, {"set", set}, {"delete", delete_key}, {nullptr, nullptr}};
    luaL_newlib(L, functions);
    lua_setfield(L, -2, "store");
}
