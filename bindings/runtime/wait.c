#include "runtime/wait.h"

#include "core/error.h"
#include "runtime/arguments.h"
#include "runtime/call.h"
#include "runtime/json_bridge.h"

static struct call *call_of(struct wait *wait)
{
    return OWNER(wait, struct call, wait);
}

static void drop_outcome(struct wait *wait)
{
    hold_release(&wait->hold);
    if (wait->outcome.release)
        wait->outcome.release(wait->outcome.data);
    wait->outcome = (struct outcome){};
}

void wait_abandon(struct wait *wait)
{
    timer_stop(call_of(wait)->script->loop, &wait->timer);
    if (wait->pending && wait->cancel)
        wait->cancel(wait->operation);
    wait->pending = false;
    drop_outcome(wait);
}

void check_can_wait(lua_State *L)
{
    check_not_loading(L);
    if (!call_can_yield(L))
        raise_error(L, "cannot wait here: Lua does not pause inside require, a sort or gsub "
                       "callback, or the closing of a coroutine");
}

static void overflow(struct hold *hold, const struct caucus_error *error)
{
    struct wait *wait = OWNER(hold, struct wait, hold);
    wait_abandon(wait);
    wait_fail(wait, error);
}

struct wait *wait_begin(lua_State *L)
{
    check_can_wait(L);
    struct call *call = script_of(L)->current;
    drop_outcome(&call->wait);
    call->wait = (struct wait){.pending = true, .hold = {call->script, overflow}};
    return &call->wait;
}

void wait_finish(struct wait *wait, struct outcome outcome)
{
    timer_stop(call_of(wait)->script->loop, &wait->timer);
    hold_settle(&wait->hold);
    wait->pending = false;
    wait->outcome = outcome;
    call_wake(call_of(wait));
}

static int push_value(lua_State *L, void *value)
{
    if (value)
        json_push(L, value);
    else
        lua_pushnil(L);
    return 1;
}

static void release_value(void *value)
{
    json_decref(value);
}

void wait_succeed(struct wait *wait, json_t *value)
{
    wait_finish(wait, (struct outcome){push_value, release_value, json_incref(value)});
}

static int push_error(lua_State *L, void *error)
{
    return push_failure(L, error);
}

void wait_fail(struct wait *wait, const struct caucus_error *error)
{
    wait_finish(wait, (struct outcome){push_error, g_free, g_memdup2(error, sizeof *error)});
}

void wait_answer(void *wait, json_t *value, const struct caucus_error *error)
{
    if (error)
        wait_fail(wait, error);
    else
        wait_succeed(wait, value);
}

void wait_hold(struct wait *wait, size_t bytes)
{
    hold_resize(&wait->hold, wait->hold.bytes + bytes);
}

static int resume(lua_State *L, int, lua_KContext)
{
    struct wait *wait = &script_of(L)->current->wait;
    int results = wait->outcome.push ? wait->outcome.push(L, wait->outcome.data) : 0;
    drop_outcome(wait);
    return results;
}

static int pause_call(lua_State *L, void (*on_time)(struct timer *timer), double seconds)
{
    struct call *call = script_of(L)->current;
    call->wait.timer.fire = on_time;
    call->wait.timeout = seconds;
    if (call->wait.pending && isfinite(seconds))
        timer_start(call->script->loop, &call->wait.timer, seconds);
    call->pause = PAUSE_WAITING;
    return lua_yieldk(L, 0, 0, resume);
}

static void time_out(struct timer *timer)
{
    struct wait *wait = OWNER(timer, struct wait, timer);
    struct caucus_error error;
    fail(&error, CAUCUS_TIMEOUT, "timed out after %g s", wait->timeout);
    wait_abandon(wait);
    wait_fail(wait, &error);
}

int wait_suspend(lua_State *L, void (*cancel)(void *operation), void *operation, double timeout)
{
    struct wait *wait = &script_of(L)->current->wait;
    wait->cancel = cancel;
    wait->operation = operation;
    return pause_call(L, time_out, timeout);
}

static void wake(struct timer *timer)
{
    wait_finish(OWNER(timer, struct wait, timer), (struct outcome){});
}

int wait_sleep(lua_State *L, double seconds)
{
    wait_begin(L);
    return pause_call(L, wake, seconds);
}
