#include "runtime/call.h"

#include "core/clock.h"
#include "core/error.h"
#include "core/survey.h"
#include "runtime/coroutines.h"
#include "runtime/failure.h"
#include "runtime/guard.h"

/* Then other agents have their turn. */
constexpr double TURN_SECONDS = 0.001;

bool call_can_yield(lua_State *L)
{
    const struct script *script = script_of(L);
    return script->current && script->guard.unyieldable == 0 && lua_isyieldable(L);
}

void call_wake(struct call *call)
{
    struct script *script = call->script;
    list_append(&script->ready, &call->ready_link, call);
    if (script->started)
        job_queue(script->loop, &script->turn);
}

static void wake_first(struct call *call)
{
    call_wake(call);
    g_queue_unlink(&call->script->ready, &call->ready_link);
    g_queue_push_head_link(&call->script->ready, &call->ready_link);
}

/* Coroutines */

static int give_thread(lua_State *L)
{
    struct call *call = lua_touserdata(L, 1);
    struct script *script = call->script;
    if (script->spare_thread == LUA_NOREF) {
        coroutine_marks(lua_newthread(L))->held = true;
        script->spare_thread = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    lua_rawgeti(L, LUA_REGISTRYINDEX, script->spare_thread);
    call->thread = lua_tothread(L, -1);
    call->thread_reference = script->spare_thread;
    script->spare_thread = LUA_NOREF;
    lua_pushcfunction(call->thread, call->body);
    return 0;
}

static void take_thread(struct call *call, bool reusable)
{
    struct script *script = call->script;
    if (reusable && script->spare_thread == LUA_NOREF) {
        lua_settop(call->thread, 0);
        script->spare_thread = call->thread_reference;
    } else {
        luaL_unref(script->main, LUA_REGISTRYINDEX, call->thread_reference);
    }
}

/* Runs the __close of whatever variables are still open, unless that too overruns. */
static void unwind(struct call *call)
{
    struct script *script = call->script;
    script->current = call;
    call->pause = PAUSE_NONE;
    guard_enter(script, script->main, 0);
    for (unsigned i = 0; call->nested && i < call->nested->len; i++) {
        coroutine_marks(call->nested->pdata[i])->held = false;
        coroutine_close(script->main, call->nested->pdata[i]);
    }
    coroutine_close(script->main, call->thread);
    guard_leave(script);
    script->current = nullptr;
}

/* Ending */

static void finish(struct call *call, const struct caucus_error *error, const char *traceback)
{
    struct script *script = call->script;
    list_remove(&script->calls, &call->link);
    list_remove(&script->ready, &call->ready_link);
    timer_stop(script->loop, &call->deadline);
    wait_abandon(&call->wait);
    if (call->thread)
        take_thread(call, !error);
    guard_reclaim(&script->guard, call->request.extra_memory);

    if (error && error->code != CAUCUS_CANCELLED && !script->agent->bare)
        survey_note_failure(script->agent->worker, call->request.handler);
    struct call_result result = {error, traceback, call->value, call->tag};
    if (call->done) {
        call->done(call->context, &result);
    } else if (error && error->code != CAUCUS_CANCELLED) {
        g_autofree char *what = g_strconcat(call->request.handler, " failed", nullptr);
        agent_log_failure(script->agent, what, &result);
    }

    for (size_t i = 0; i < G_N_ELEMENTS(call->request.arguments); i++)
        json_decref(call->request.arguments[i]);
    json_decref(call->value);
    scope_unref(call->request.scope);
    if (call->nested)
        g_ptr_array_unref(call->nested);
    g_free(call);
    if (script->retired && script->calls.length == 0)
        agent_review(script->agent);
}

static void finish_doomed(struct call *call)
{
    struct caucus_error error;
    g_autofree char *traceback = nullptr;
    if (call->doom == CAUCUS_CANCELLED) {
        fail(&error, CAUCUS_CANCELLED, "cancelled");
    } else {
        fail(&error, CAUCUS_LIMIT, "stopped at the time limit of %g s (--%s)",
             call->request.time_limit,
             call->request.time_limit == call->script->agent->worker->config->time_limit
                 ? "time-limit"
                 : "grace");
        traceback = call->thread ? failure_traceback(call->script, call->thread) : nullptr;
    }
    wait_abandon(&call->wait);
    if (call->thread)
        unwind(call);
    finish(call, &error, traceback);
}

/* If memory stays full, the bomb may be the calls themselves, each spawning more. */
static void finish_starved(struct call *call, const struct caucus_error *error,
                           const char *traceback)
{
    struct script *script = call->script;
    uint64_t family = call->family;
    finish(call, error, traceback);
    if (guard_recover(script))
        return;
    LIST_EACH(link, &script->calls) {
        struct call *other = link->data;
        if (other->spawned && other->family == family)
            call_doom(other, CAUCUS_CANCELLED);
    }
}

static void finish_failed(struct call *call, int status)
{
    struct script *script = call->script;
    bool overran = script->guard.overrun;
    bool starved = script->guard.overrun == OVERRUN_MEMORY || status == LUA_ERRMEM;
    struct caucus_error error;
    if (overran || starved)
        guard_explain(script, &error);
    else if (status == LUA_YIELD)
        fail(&error, CAUCUS_SCRIPT, "attempt to yield from outside a coroutine");
    else
        failure_describe(script, call->thread, &error);
    g_autofree char *traceback = failure_traceback(script, call->thread);

    /* After an error from a hook Lua leaves hooks off, so a __close could then run unchecked. */
    if (!overran)
        unwind(call);
    (starved ? finish_starved : finish)(call, &error, traceback);
}

/* Running */

static void step(struct call *call)
{
    struct script *script = call->script;
    struct caucus_error error;
    list_remove(&script->ready, &call->ready_link);
    if (call->doom) {
        finish_doomed(call);
        return;
    }
    if (!call->thread && !script_protect(script, give_thread, call, &error)) {
        finish_starved(call, &error, nullptr);
        return;
    }

    if (call->nested)
        g_ptr_array_set_size(call->nested, 0);
    int credit = (int)(call->request.extra_cpu / TICK_SECONDS);
    guard_enter(script, call->thread, call->pause == PAUSE_PREEMPTED ? call->ticks : -credit);
    call->pause = PAUSE_NONE;
    script->current = call;
    int results;
    int status = lua_resume(call->thread, nullptr, 0, &results);
    script->current = nullptr;
    call->ticks = guard_leave(script);

    if (script->guard.overrun || (status != LUA_OK && call->pause == PAUSE_NONE)) {
        finish_failed(call, status);
    } else if (status == LUA_OK) {
        finish(call, nullptr, nullptr);
    } else if (call->pause == PAUSE_PREEMPTED) {
        /* First in line, so that other agents run meanwhile, but no other call of this script. */
        wake_first(call);
    }
}

void calls_take_turn(struct job *turn)
{
    struct script *script = OWNER(turn, struct script, turn);
    double end = clock_steady() + TURN_SECONDS;
    while (script->ready.head) {
        step(script->ready.head->data);
        if (script->ready.head && clock_steady() > end) {
            job_queue(script->loop, turn);
            break;
        }
    }
    guard_tidy(script);
}

void call_hurry(struct call *call)
{
    struct script *script = call->script;
    if (!script->started || script->agent->worker->running ||
        script->ready.head != &call->ready_link)
        return;
    step(call);
    guard_tidy(script);
}

void call_doom(struct call *call, enum caucus_code code)
{
    if (call->doom != CAUCUS_CANCELLED)
        call->doom = code;
    wait_abandon(&call->wait);
    call_wake(call);
}

static void on_deadline(struct timer *timer)
{
    call_doom(OWNER(timer, struct call, deadline), CAUCUS_LIMIT);
}

struct call *call_new(struct script *script, lua_CFunction body, const struct call_request *request,
                      call_done *done, void *context)
{
    struct call *call = g_new(struct call, 1);
    *call = (struct call){.script = script,
                          .body = body,
                          .request = *request,
                          .done = done,
                          .context = context,
                          .family = ++script->calls_made,
                          .deadline.fire = on_deadline};
    for (size_t i = 0; i < G_N_ELEMENTS(request->arguments); i++)
        json_incref(request->arguments[i]);
    scope_ref(request->scope);
    guard_lend(&script->guard, request->extra_memory);
    if (request->time_limit > 0)
        timer_start(script->loop, &call->deadline, request->time_limit);
    if (request->background && script->retired)
        call->doom = CAUCUS_CANCELLED;
    list_append(&script->calls, &call->link, call);
    if (request->first)
        wake_first(call);
    else
        call_wake(call);
    return call;
}

void call_detach(struct call *call)
{
    if (call)
        call->done = nullptr;
}

void call_cancel(struct call *call)
{
    if (!call)
        return;
    call_detach(call);
    call_doom(call, CAUCUS_CANCELLED);
}

void calls_cancel_background(struct script *script)
{
    LIST_EACH(link, &script->calls) {
        struct call *call = link->data;
        if (call->request.background)
            call_doom(call, CAUCUS_CANCELLED);
    }
}

void calls_end_all(struct script *script)
{
    for (struct call *call; (call = list_shift(&script->calls));) {
        call->doom = CAUCUS_CANCELLED;
        finish_doomed(call);
    }
}
