/* caucus.spawn, the future that it returns, and waiting for several. */
#include "core/error.h"
#include "core/mail.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/call.h"

#define FUTURE_TYPE "caucus.future"
#define VIGIL_TYPE "caucus.vigil"

/* Its user value is a list: the function and its arguments at first, the results at the end. */
struct future {
    struct script *script;
    struct call *call; /* nullptr once it has ended */
    int anchor;        /* registry reference to itself, until then */
    int count;         /* of the values in the list */
    enum caucus_code code;
    char *message; /* with a code other than CAUCUS_OK */
    GQueue waiters;
    GQueue loose; /* the mail's: letters that it waits for while no handler waits for it */
    bool may_have_loose;
};

/* A wait for some of several futures, or a loop's waits for each in turn. */
struct vigil {
    struct wait *wait;                         /* nullptr while a loop's body runs */
    int (*push)(lua_State *L, void *position); /* of the last to end, from 1 */
    int missing, count;
    bool held_by_each; /* nothing else can end the wait, not even a timeout */
    bool of_loop;      /* then it is a userdata, and `missing` counts the turns to come */
    GQueue ended;      /* a loop's waiters that have yet to have their turn */
    struct waiter {
        struct vigil *vigil;
        struct future *future;
        GList link;
    } waiters[];
};

/* Moves the values above the future at index 1 into its list. */
static void pack_values(lua_State *L)
{
    int count = lua_gettop(L) - 1;
    luaL_checkstack(L, 1, nullptr);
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
    luaL_checkstack(L, count + 1, nullptr);
    lua_getiuservalue(L, 1, 1);
    for (int i = 1; i <= count; i++)
        lua_rawgeti(L, 2, i);
    lua_remove(L, 2);
    return count;
}

static int push_outcome(lua_State *L, void *)
{
    const struct future *future = lua_touserdata(L, 1);
    if (future->code == CAUCUS_OK)
        return unpack_values(L);
    struct caucus_error error;
    fail(&error, future->code, "%s", future->message);
    return push_failure(L, &error);
}

static void leave_futures(struct vigil *vigil)
{
    for (struct waiter *each = vigil->waiters; each < vigil->waiters + vigil->count; each++)
        if (list_linked(&each->link))
            list_remove(&each->future->waiters, &each->link);
}

static void end_vigil(void *vigil)
{
    leave_futures(vigil);
    g_free(vigil);
}

static void *position_of(const struct waiter *waiter)
{
    return GINT_TO_POINTER(waiter - waiter->vigil->waiters + 1);
}

static void note_ending(struct waiter *waiter)
{
    struct vigil *vigil = waiter->vigil;
    struct outcome outcome = {.push = vigil->push, .data = position_of(waiter)};
    if (vigil->of_loop) {
        list_append(&vigil->ended, &waiter->link, waiter);
        if (vigil->wait)
            wait_finish(g_steal_pointer(&vigil->wait), outcome);
    } else if (--vigil->missing == 0) {
        wait_finish(vigil->wait, outcome);
        end_vigil(vigil);
    }
}

static bool is_awaited(const struct future *future)
{
    LIST_EACH(link, &future->waiters)
        if (((const struct waiter *)link->data)->vigil->wait)
            return true;
    return false;
}

static void hand_over_letters(struct future *future, struct cause cause)
{
    if (future->may_have_loose)
        mail_hand_over(future->script->agent->worker, &future->loose, cause);
    future->may_have_loose = false;
}

static void on_done(void *context, const struct call_result *result)
{
    struct future *future = context;
    future->call = nullptr;
    hand_over_letters(future, (struct cause){});
    if (result->error) {
        future->code = result->error->code;
        future->message = g_strdup(result->error->message);
        /* It may never be asked for, and must not pass unseen. */
        if (!is_awaited(future) && future->code != CAUCUS_CANCELLED)
            agent_log_repeated_failure(future->script->agent, &future->script->unheard,
                                       "a spawned function failed", result);
    }
    while (future->waiters.head)
        note_ending(list_shift(&future->waiters));
    luaL_unref(future->script->main, LUA_REGISTRYINDEX, future->anchor);
}

static int keep_results(lua_State *L, int, lua_KContext)
{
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

/* nullptr if another future, or a timeout, could end its wait. */
static const struct call *call_needing(const struct waiter *waiter)
{
    return waiter->vigil->held_by_each ? OWNER(waiter->vigil->wait, struct call, wait) : nullptr;
}

/* The first call that cannot go on until the spawned function `call` has ended, or nullptr. */
static const struct call *call_held_up_by(const struct call *call)
{
    if (call->body != run_function)
        return nullptr;
    LIST_EACH(link, &((struct future *)call->context)->waiters)
        if (call_needing(link->data))
            return call_needing(link->data);
    return nullptr;
}

struct cause current_cause(lua_State *L)
{
    const struct call *call = script_of(L)->current;
    unsigned depth = call->request.cause.depth;
    for (const struct call *above; (above = call_held_up_by(call));)
        call = above;
    if (call->body != run_function)
        return (struct cause){depth, .letter = call->request.cause.letter};
    struct future *future = call->context;
    future->may_have_loose = true;
    return (struct cause){depth, .loose = &future->loose};
}

/* Waiting. The list of futures is at index LIST, and is a copy that the script cannot reach. */

enum { LIST = 3 };

static struct future *future_at(lua_State *L, int position)
{
    lua_rawgeti(L, LIST, position);
    struct future *future = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return future;
}

static bool may_lead_back(const struct call *call)
{
    return call && (call == call->script->current ||
                    (call->wait.pending && call->wait.cancel == end_vigil));
}

/* Whether the list has the running function, or one that cannot go on until that has ended. */
static bool is_circular(lua_State *L)
{
    const struct call *current = script_of(L)->current;
    bool suspect = false; /* most waits need no walk, which is as long as the chain of waiters */
    for (int i = (int)lua_rawlen(L, LIST); i > 0 && !suspect; i--)
        suspect = may_lead_back(future_at(L, i)->call);
    if (!suspect || current->body != run_function)
        return false;
    g_autoptr(GHashTable) held_up = g_hash_table_new(nullptr, nullptr);
    GQueue unexplored = G_QUEUE_INIT;
    for (struct future *future = current->context; future; future = g_queue_pop_head(&unexplored)) {
        if (!g_hash_table_add(held_up, future))
            continue;
        LIST_EACH(link, &future->waiters) {
            const struct call *call = call_needing(link->data);
            if (call && call->body == run_function)
                g_queue_push_tail(&unexplored, call->context);
        }
    }
    for (int i = (int)lua_rawlen(L, LIST); i > 0; i--)
        if (g_hash_table_contains(held_up, future_at(L, i)))
            return true;
    return false;
}

static void check_can_end(lua_State *L)
{
    check_can_wait(L);
    if (is_circular(L))
        raise_error(L, "a spawned function cannot wait for itself");
}

static size_t vigil_size(int count)
{
    return sizeof(struct vigil) + (size_t)count * sizeof(struct waiter);
}

static void join_futures(lua_State *L, struct vigil *vigil)
{
    for (int i = 0; i < vigil->count; i++) {
        struct waiter *waiter = &vigil->waiters[i];
        *waiter = (struct waiter){.vigil = vigil, .future = future_at(L, i + 1)};
        if (waiter->future->call)
            list_append(&waiter->future->waiters, &waiter->link, waiter);
        else if (vigil->of_loop)
            note_ending(waiter);
        if (vigil->held_by_each && waiter->future->may_have_loose)
            hand_over_letters(waiter->future, current_cause(L));
    }
}

static int keep_vigil(lua_State *L, bool needs_each, int (*push)(lua_State *L, void *position))
{
    double timeout = lua_isnil(L, 2) ? INFINITY : check_seconds(L, 2);
    int count = (int)lua_rawlen(L, LIST), running = 0;
    for (int i = 1; i <= count; i++) {
        if (!future_at(L, i)->call && !needs_each)
            return push(L, GINT_TO_POINTER(i));
        running += future_at(L, i)->call != nullptr;
    }
    if (running == 0)
        return push(L, nullptr);
    check_can_end(L);

    struct wait *wait = wait_begin(L);
    struct vigil *vigil = g_malloc(vigil_size(count));
    *vigil = (struct vigil){wait, push, needs_each ? running : 1, count,
                            .held_by_each = needs_each && isinf(timeout)};
    join_futures(L, vigil);
    return wait_suspend(L, end_vigil, vigil, timeout);
}

/* future:wait([timeout]) -> the function's results | nil, message, code. Yields. */
static int future_wait(lua_State *L)
{
    luaL_checkudata(L, 1, FUTURE_TYPE);
    lua_settop(L, 2);
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, 1);
    lua_rawseti(L, LIST, 1);
    return keep_vigil(L, true, push_outcome);
}

static void copy_futures(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 2);
    lua_newtable(L);
    for (int i = 1; lua_rawgeti(L, 1, i) != LUA_TNIL; i++) {
        luaL_argcheck(L, luaL_testudata(L, -1, FUTURE_TYPE), 1, "expected a list of futures");
        lua_rawseti(L, LIST, i);
    }
    lua_settop(L, LIST);
}

static int outcome_of(lua_State *L)
{
    return push_outcome(L, nullptr);
}

static void push_outcome_at(lua_State *L, int position, int results)
{
    lua_pushcfunction(L, outcome_of);
    lua_rawgeti(L, LIST, position);
    lua_call(L, 1, results);
}

static int push_first_results(lua_State *L, void *)
{
    int count = (int)lua_rawlen(L, LIST);
    lua_createtable(L, count, 0);
    for (int i = 1; i <= count; i++) {
        push_outcome_at(L, i, 3);
        if (lua_isnil(L, -3) && !lua_isnil(L, -2))
            return 3;
        lua_pop(L, 2);
        lua_rawseti(L, -2, i);
    }
    return 1;
}

/* caucus.wait_all(futures [, timeout]) -> each one's first result | nil, message, code. Yields. */
static int caucus_wait_all(lua_State *L)
{
    copy_futures(L);
    return keep_vigil(L, true, push_first_results);
}

static int push_position_and_outcome(lua_State *L, void *position)
{
    int top = lua_gettop(L);
    lua_pushinteger(L, GPOINTER_TO_INT(position));
    push_outcome_at(L, GPOINTER_TO_INT(position), LUA_MULTRET);
    return lua_gettop(L) - top;
}

/* caucus.wait_any(futures [, timeout]) -> position, its results | nil, message, code. Yields. */
static int caucus_wait_any(lua_State *L)
{
    copy_futures(L);
    luaL_argcheck(L, lua_rawlen(L, LIST) > 0, 1, "expected at least one future");
    return keep_vigil(L, false, push_position_and_outcome);
}

/* A loop over futures as they end. Its vigil lasts, so a turn costs nothing for the rest. */

static void stop_waiting(void *vigil)
{
    ((struct vigil *)vigil)->wait = nullptr;
}

static int take_turn(lua_State *L, void *)
{
    struct vigil *vigil = lua_touserdata(L, 1);
    if (vigil->missing == 0)
        return 0;
    if (vigil->wait)
        raise_error(L, "another call is waiting for the next of these futures");
    const struct waiter *waiter = list_shift(&vigil->ended);
    if (waiter) {
        vigil->missing--;
        return push_position_and_outcome(L, position_of(waiter));
    }
    vigil->wait = wait_begin(L);
    return wait_suspend(L, stop_waiting, vigil, INFINITY);
}

static int next_to_end(lua_State *L)
{
    luaL_checkudata(L, 1, VIGIL_TYPE);
    lua_settop(L, LIST - 1);
    lua_getiuservalue(L, 1, 1);
    return take_turn(L, nullptr);
}

static int end_loop(lua_State *L)
{
    struct vigil *vigil = luaL_checkudata(L, 1, VIGIL_TYPE);
    while (vigil->ended.head)
        list_shift(&vigil->ended);
    leave_futures(vigil);
    vigil->missing = 0;
    if (vigil->wait) /* another call shares the loop */
        wait_finish(g_steal_pointer(&vigil->wait), (struct outcome){});
    return 0;
}

/* for position, its results in caucus.wait_each(futures). Each turn may yield. */
static int caucus_wait_each(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"__close", end_loop}, {"__gc", end_loop}, {nullptr, nullptr}};
    copy_futures(L);
    check_can_end(L);
    int count = (int)lua_rawlen(L, LIST);
    lua_pushcfunction(L, next_to_end);
    struct vigil *vigil = new_object(L, vigil_size(count), VIGIL_TYPE, methods);
    lua_pushvalue(L, LIST);
    lua_setiuservalue(L, -2, 1);
    *vigil = (struct vigil){.push = take_turn, .missing = count, .count = count, .of_loop = true};
    join_futures(L, vigil);
    lua_pushnil(L);
    lua_pushvalue(L, -2); /* for the loop to close */
    return 4;
}

/* future:cancel() -> whether it was still running */
static int future_cancel(lua_State *L)
{
    struct future *future = luaL_checkudata(L, 1, FUTURE_TYPE);
    if (future->call)
        call_doom(future->call, CAUCUS_CANCELLED);
    lua_pushboolean(L, future->call != nullptr);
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
                                       {nullptr, nullptr}};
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
                                   .background = !parent || parent->request.background,
                                   .cause.depth = parent ? parent->request.cause.depth : 0,
                                   .scope = parent ? parent->request.scope : nullptr};
    future->call = call_new(script, run_function, &request, on_done, future);
    future->call->spawned = true;
    if (parent)
        future->call->family = parent->family;
    return 1;
}

void add_futures(lua_State *L)
{
    static const luaL_Reg functions[] = {{"spawn", caucus_spawn},
                                         {"wait_all", caucus_wait_all},
                                         {"wait_any", caucus_wait_any},
                                         {"wait_each", caucus_wait_each},
                                         {nullptr, nullptr}};
    luaL_setfuncs(L, functions, 0);
}
