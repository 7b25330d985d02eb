/* caucus.spawn, and the future that it returns. */
#include "core/error.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/call.h"

#define FUTURE_TYPE "caucus.future"

/* Its user value is a list: the function and its arguments at first, the results at the end. */
struct future {
    struct script *script;
    struct call *call; /* NULL once it has ended */
    int anchor;        /* registry reference to itself, until then */
    int count;         /* of the values in the list */
    enum caucus_code code;
    char *message; /* with a code other than CAUCUS_OK */
    GQueue waiters;
};

struct waiter {
    struct future *future;
    struct wait *wait;
    GList link;
};

/* Moves the values above the future at index 1 into its list. */
static void pack_values(lua_State *L)
{
    int count = lua_gettop(L) - 1;
    luaL_checkstack(L, 1, NULL);
    lua_createtable(L, count, 0);
    lua_insert(L, 2);
    for (int i = count; i > 0; i--)
        lua_rawseti(L, 2, i);
    lua_setiuservalue(L, 1, 1);
    ((struct future *)lua_touserdata(L, 1))->count = count;
}

/* Leaves them above it, and returns how many. */
static int unpack_values(lua_State *L)
{
    int count = ((struct future *)lua_touserdata(L, 1))->count;
    lua_settop(L, 1);
    luaL_checkstack(L, count + 1, NULL);
    lua_getiuservalue(L, 1, 1);
    for (int i = 1; i <= count; i++)
        lua_rawgeti(L, 2, i);
    lua_remove(L, 2);
    return count;
}

static int push_outcome(lua_State *L, void *unused)
{
    (void)unused;
    const struct future *future = lua_touserdata(L, 1);
    if (future->code == CAUCUS_OK)
        return unpack_values(L);
    struct caucus_error error;
    fail(&error, future->code, "%s", future->message);
    return push_failure(L, &error);
}

static void forget_waiter(void *operation)
{
    struct waiter *waiter = operation;
    list_remove(&waiter->future->waiters, &waiter->link);
    g_free(waiter);
}

static void on_done(void *context, const struct call_result *result)
{
    struct future *future = context;
    future->call = NULL;
    if (result->error) {
        future->code = result->error->code;
        future->message = g_strdup(result->error->message);
        /* It may never be asked for, and must not pass unseen. */
        if (future->waiters.length == 0 && future->code != CAUCUS_CANCELLED)
            agent_log_failure(future->script->agent, "a spawned function failed", result);
    }
    for (struct waiter *waiter; (waiter = list_shift(&future->waiters)); g_free(waiter))
        wait_finish(waiter->wait, (struct outcome){.push = push_outcome});
    luaL_unref(future->script->main, LUA_REGISTRYINDEX, future->anchor);
}

static int keep_results(lua_State *L, int status, lua_KContext context)
{
    (void)status, (void)context;
    pack_values(L);
    return 0;
}

static int run_function(lua_State *L)
{
    const struct future *future = script_of(L)->current->context;
    lua_rawgeti(L, LUA_REGISTRYINDEX, future->anchor);
    lua_callk(L, unpack_values(L) - 1, LUA_MULTRET, 0, keep_results);
    return keep_results(L, LUA_OK, 0);
}

/* future:wait([timeout]) -> the function's results | nil, message, code. Yields. */
static int future_wait(lua_State *L)
{
    struct future *future = luaL_checkudata(L, 1, FUTURE_TYPE);
    double timeout = lua_isnoneornil(L, 2) ? INFINITY : check_seconds(L, 2);
    if (!future->call)
        return push_outcome(L, NULL);
    if (future->call == future->script->current)
        raise_error(L, "a spawned function cannot wait for itself");
    struct wait *wait = wait_begin(L);
    struct waiter *waiter = g_new(struct waiter, 1);
    *waiter = (struct waiter){.future = future, .wait = wait};
    list_append(&future->waiters, &waiter->link, waiter);
    return wait_suspend(L, forget_waiter, waiter, timeout);
}

/* future:cancel() -> whether it was still running */
static int future_cancel(lua_State *L)
{
    struct future *future = luaL_checkudata(L, 1, FUTURE_TYPE);
    if (future->call)
        call_doom(future->call, CAUCUS_CANCELLED);
    lua_pushboolean(L, future->call != NULL);
    return 1;
}

/* future:done() -> whether it has ended */
static int future_done(lua_State *L)
{
    const struct future *future = luaL_checkudata(L, 1, FUTURE_TYPE);
    lua_pushboolean(L, !future->call);
    return 1;
}

static int future_collect(lua_State *L)
{
    struct future *future = lua_touserdata(L, 1);
    g_clear_pointer(&future->message, g_free);
    return 0;
}

/* caucus.spawn(function, ...) -> future */
static int caucus_spawn(lua_State *L)
{
    static const luaL_Reg methods[] = {{"wait", future_wait},
                                       {"cancel", future_cancel},
                                       {"done", future_done},
                                       {"__gc", future_collect},
                                       {NULL, NULL}};
    luaL_checktype(L, 1, LUA_TFUNCTION);
    struct script *script = script_of(L);
    struct future *future = new_object(L, sizeof *future, FUTURE_TYPE, methods);
    lua_insert(L, 1);
    pack_values(L);
    lua_pushvalue(L, 1);
    future->anchor = luaL_ref(L, LUA_REGISTRYINDEX);
    future->script = script;

    /* It lives on the terms of its parent. The top level's are those of on_start. */
    const struct call *parent = script->current;
    struct call_request request = {"a spawned function",
                                   .time_limit = parent ? parent->request.time_limit : 0,
                                   .background = !parent || parent->request.background};
    future->call = call_new(script, run_function, &request, on_done, future);
    return 1;
}

void add_futures(lua_State *L)
{
    lua_pushcfunction(L, caucus_spawn);
    lua_setfield(L, -2, "spawn");
}
