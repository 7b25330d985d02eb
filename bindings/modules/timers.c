/* caucus.after and caucus.every. */
#include <string.h>

#include "core/clock.h"
#include "core/json.h"
#include "core/store.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/call.h"

#define TIMER_TYPE "caucus.timer"
#define STORE_SCOPE "every"

constexpr double SHORTEST_PERIOD = 0.001;

enum repeat { ONCE, PERIODIC, ALIGNED };

/* Its user value is the function. */
struct script_timer {
    struct script *script;
    struct standing standing;
    int anchor; /* registry reference to itself, while it stands or its function runs */
    enum repeat repeat;
    double seconds;
    struct timer timer;
    struct call *call;
    struct log_quota failures;

    /* An aligned timer stores each boundary that it acts on, before it does so. */
    double boundary;
    struct store_write *write;
    char key[];
};

static void let_go_if_over(struct script_timer *timer)
{
    if (!timer->call && !list_linked(&timer->standing.link))
        luaL_unref(timer->script->main, LUA_REGISTRYINDEX, timer->anchor);
}

static int returned(lua_State *, int, lua_KContext)
{
    return 0;
}

static int run_function(lua_State *L)
{
    const struct script_timer *timer = script_of(L)->current->context;
    lua_rawgeti(L, LUA_REGISTRYINDEX, timer->anchor);
    lua_getiuservalue(L, -1, 1);
    lua_Integer whole; /* reads well in a title or a key, without ".0" */
    if (timer->repeat == ALIGNED && lua_numbertointeger(timer->boundary, &whole) &&
        (double)whole == timer->boundary)
        lua_pushinteger(L, whole);
    else if (timer->repeat == ALIGNED)
        lua_pushnumber(L, timer->boundary);
    lua_callk(L, timer->repeat == ALIGNED, 0, 0, returned);
    return 0;
}

static void on_done(void *context, const struct call_result *result)
{
    struct script_timer *timer = context;
    timer->call = nullptr;
    if (result->error && result->error->code != CAUCUS_CANCELLED)
        agent_log_repeated_failure(timer->script->agent, &timer->failures,
                                   "a timer's function failed", result);
    let_go_if_over(timer);
}

static void call_function(void *context)
{
    struct script_timer *timer = context;
    struct call_request request = {"a timer's function",
                                   .time_limit = timer->script->agent->worker->config->time_limit};
    timer->write = nullptr;
    timer->call = call_new(timer->script, run_function, &request, on_done, timer);
}

/* Aligned timers */

static double latest_boundary(const struct script_timer *timer)
{
    return floor(loop_wall(timer->script->loop) / timer->seconds) * timer->seconds;
}

static struct store_write *store_boundary(struct script_timer *timer, void (*saved)(void *context))
{
    struct agent *agent = timer->script->agent;
    g_autoptr(GString) json = g_string_new(nullptr);
    json_write_real(json, timer->boundary);
    struct caucus_error why;
    struct store_write *write =
        store_set(agent, STORE_SCOPE, timer->key, json->str, saved, timer, &why);
    if (!write)
        log_write(agent->worker->log, CAUCUS_ERROR, agent->id, "a timer did not run: %s",
                  why.message);
    return write;
}

/* A timer that is new owes nothing. One that ran before makes up, once, for what it missed. */
static void recall_boundary(struct script_timer *timer)
{
    json_auto_t *stored = nullptr;
    store_get(timer->script->agent, STORE_SCOPE, timer->key, &stored, nullptr);
    timer->boundary = stored ? json_number_value(stored) : latest_boundary(timer);
    if (!stored)
        store_boundary(timer, nullptr);
}

static void fire_aligned(struct script_timer *timer)
{
    double latest = latest_boundary(timer);
    if (latest > timer->boundary && !timer->call && !timer->write) {
        timer->boundary = latest;
        timer->write = store_boundary(timer, call_function);
    }
    /* The wall clock can be set, so it is read again at least every minute. */
    timer_start(timer->script->loop, &timer->timer,
                fmin(latest + timer->seconds - loop_wall(timer->script->loop), MINUTE));
}

/* All timers */

static void fire(struct timer *due)
{
    struct script_timer *timer = OWNER(due, struct script_timer, timer);
    if (timer->repeat == ALIGNED) {
        fire_aligned(timer);
        return;
    }
    if (!timer->call) /* runs never overlap */
        call_function(timer);
    if (timer->repeat == ONCE)
        standing_end(timer->script, &timer->standing);
    else /* keep the beat, however late this one was */
        timer_start(timer->script->loop, due,
                    timer->seconds -
                        fmod(loop_steady(timer->script->loop) - due->due, timer->seconds));
}

static void begin(struct standing *standing)
{
    struct script_timer *timer = OWNER(standing, struct script_timer, standing);
    if (timer->repeat == ALIGNED)
        recall_boundary(timer);
    timer_start(timer->script->loop, &timer->timer, timer->repeat == ALIGNED ? 0 : timer->seconds);
}

static void end(struct standing *standing)
{
    struct script_timer *timer = OWNER(standing, struct script_timer, standing);
    timer_stop(timer->script->loop, &timer->timer);
    if (timer->write) { /* the next version will see this boundary as done */
        store_write_detach(timer->write);
        call_function(timer);
    }
    let_go_if_over(timer);
}

/* timer:cancel() */
static int timer_cancel(lua_State *L)
{
    struct script_timer *timer = luaL_checkudata(L, 1, TIMER_TYPE);
    standing_end(timer->script, &timer->standing);
    return 0;
}

/* The function is at index 2. */
static int push_timer(lua_State *L, enum repeat repeat, double seconds, const char *key)
{
    static const luaL_Reg methods[] = {{"cancel", timer_cancel}, {nullptr, nullptr}};
    luaL_checktype(L, 2, LUA_TFUNCTION);
    size_t key_size = strlen(key) + 1;
    struct script_timer *timer = new_object(L, sizeof *timer + key_size, TIMER_TYPE, methods);
    lua_pushvalue(L, 2);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    *timer = (struct script_timer){.script = script_of(L),
                                   .standing = {.begin = begin, .end = end},
                                   .anchor = luaL_ref(L, LUA_REGISTRYINDEX),
                                   .repeat = repeat,
                                   .seconds = seconds,
                                   .timer.fire = fire};
    memcpy(timer->key, key, key_size);
    standing_add(timer->script, &timer->standing);
    return 1;
}

/* caucus.after(seconds, function) -> timer */
static int caucus_after(lua_State *L)
{
    return push_timer(L, ONCE, check_seconds(L, 1), "");
}

/* caucus.every(seconds, function [, {align, name}]) -> timer */
static int caucus_every(lua_State *L)
{
    double seconds = check_seconds(L, 1);
    luaL_argcheck(L, seconds >= SHORTEST_PERIOD && isfinite(seconds), 1,
                  "expected a period of at least 0.001 s");
    check_options(L, 3, (const char *const[]){"align", "name", nullptr});
    if (!switch_option(L, 3, "align"))
        return push_timer(L, PERIODIC, seconds, "");
    const char *name = text_option(L, 3, "name", nullptr);
    const char *key = name ? lua_pushfstring(L, "%f:%s", seconds, name)
                           : lua_pushfstring(L, "%f#%d", seconds, ++script_of(L)->unnamed_timers);
    return push_timer(L, ALIGNED, seconds, key);
}

void add_timers(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"after", caucus_after}, {"every", caucus_every}, {nullptr, nullptr}};
    luaL_setfuncs(L, functions, 0);
}
