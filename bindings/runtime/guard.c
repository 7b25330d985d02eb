#include "runtime/guard.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "core/bounds.h"
#include "core/error.h"
#include "runtime/call.h"

enum {
    /* The first tick may come at once, so two mean that it has had a full one. */
    TICKS_PER_TURN = 2,
    IDLE_BYTES = 32 * 1024,
};

/* More than is allowed may be in use for a moment, after a loan has ended. */
static size_t room(const struct guard *guard)
{
    return guard->allowed - MIN(guard->used, guard->allowed);
}

/* Lua collects when memory has doubled, and its string buffers fail without collecting first. So
 * near the limit we collect too, whenever half of the room that was left has gone. */
static void note_in_use(struct guard *guard)
{
    guard->in_use = guard->used;
    guard->crowded_at = guard->used + MAX(room(guard) / 2, guard->allowed / 32);
}

void guard_init(struct guard *guard, const struct caucus_config *config)
{
    *guard = (struct guard){
        .ticks_allowed = (int)fmin(ceil(config->cpu_limit / TICK_SECONDS), INT_MAX / 2.0),
        .allowed = (size_t)config->memory_limit * MEBIBYTE,
    };
    note_in_use(guard);
}

void guard_lend(struct guard *guard, size_t bytes)
{
    guard->allowed += bytes;
}

void guard_reclaim(struct guard *guard, size_t bytes)
{
    guard->allowed -= bytes;
    if (bytes > 0 && guard->crowded_at > guard->allowed) /* it was set during the loan */
        guard->crowded_at = guard->allowed / 2;
}

/* The innermost line of Lua, when the overrun is first noticed. */
static void note_where(lua_State *L, struct guard *guard)
{
    lua_Debug frame;
    for (int level = 0; !*guard->where && lua_getstack(L, level, &frame); level++)
        if (lua_getinfo(L, "Sl", &frame) && frame.currentline > 0)
            g_snprintf(guard->where, sizeof guard->where, "%s:%d: ", frame.short_src,
                       frame.currentline);
}

static void on_hook(lua_State *L, lua_Debug *frame)
{
    struct script *script = script_of(L);
    struct guard *guard = &script->guard;
    /* A loop in C that calls only C, as a sort can, runs no instruction. Nor can it yield. */
    if (frame->event != LUA_HOOKCOUNT) {
        if (!lua_isyieldable(L))
            guard_check(L);
        return;
    }
    if (!guard->overrun) {
        lua_sethook(L, nullptr, 0, 0);
        if (guard->used > guard->crowded_at) {
            lua_gc(L, LUA_GCCOLLECT);
            note_in_use(guard);
        }
        if (guard->ticks - guard->ticks_at_entry >= TICKS_PER_TURN && call_can_yield(L)) {
            script->current->pause = PAUSE_PREEMPTED;
            lua_yield(L, 0);
        }
        return;
    }
    note_where(L, guard);
    /* Best is a yield that is never resumed, which no pcall can catch. Where Lua forbids one, the
     * hook stays and raises at each instruction, until the error reaches code that can yield. */
    if (lua_isyieldable(L))
        lua_yield(L, 0);
    else
        guard_check(L);
}

/* Lua allows this call, alone of all, in a signal handler. */
static void interrupt(lua_State *thread)
{
    lua_sethook(thread, on_hook, LUA_MASKCOUNT | LUA_MASKCALL, 1);
}

void script_tick(struct script *script, int ticks)
{
    struct guard *guard = &script->guard;
    guard->ticks += ticks;
    if (guard->ticks > guard->ticks_allowed && !guard->overrun)
        guard->overrun = OVERRUN_CPU;
    if (guard->overrun || guard->ticks - guard->ticks_at_entry >= TICKS_PER_TURN)
        interrupt(guard->thread);
}

void guard_switch(struct script *script, lua_State *thread)
{
    script->guard.thread = thread;
    if (script->guard.overrun)
        interrupt(thread);
}

void guard_enter(struct script *script, lua_State *thread, int ticks)
{
    struct guard *guard = &script->guard;
    guard->thread = thread;
    guard->ticks = guard->ticks_at_entry = ticks;
    guard->overrun = OVERRUN_NONE;
    guard->where[0] = '\0';
    guard->interrupted = script->agent->worker->running;
    script->agent->worker->running = script;
}

int guard_leave(struct script *script)
{
    script->agent->worker->running = script->guard.interrupted;
    return script->guard.ticks;
}

void guard_check(lua_State *L)
{
    struct guard *guard = &script_of(L)->guard;
    if (!guard->overrun)
        return;
    note_where(L, guard);
    luaL_error(L, "stopped for passing a limit");
}

void guard_explain(const struct script *script, struct caucus_error *error)
{
    const struct caucus_config *config = script->agent->worker->config;
    if (script->guard.overrun == OVERRUN_CPU)
        fail(error, CAUCUS_LIMIT, "%sstopped at the CPU limit of %g s between waits (--cpu-limit)",
             script->guard.where, config->cpu_limit);
    else
        fail(error, CAUCUS_LIMIT, "%sstopped at the memory limit of %u MiB (--memory-limit)",
             script->guard.where, config->memory_limit);
}

static bool is_running(const struct script *script)
{
    return script->agent->worker->running == script;
}

/* Lua answers a refusal by collecting and asking again. A second refusal is therefore final, and
 * stops the code even if it catches the error. */
static void refuse(struct script *script, size_t size)
{
    struct guard *guard = &script->guard;
    if (guard->refused == size && is_running(script)) {
        guard->overrun = OVERRUN_MEMORY;
        interrupt(guard->thread);
    }
    guard->refused = size;
}

void *guard_allocate(void *script, void *block, size_t old_size, size_t size)
{
    struct guard *guard = &((struct script *)script)->guard;
    if (!block)
        old_size = 0; /* it held the kind of object */
    if (size == 0) {
        free(block);
        guard->used -= old_size;
        return nullptr;
    }
    bool fits = size <= old_size || size - old_size <= room(guard);
    void *moved = !fits ? nullptr : block ? realloc(block, size) : malloc(size);
    if (!moved) {
        refuse(script, size);
        return nullptr;
    }
    guard->used += size - old_size;
    if (guard->used > guard->crowded_at && is_running(script))
        interrupt(guard->thread);
    if (size == guard->refused)
        guard->refused = 0;
    return moved;
}

bool guard_can_hold(const struct guard *guard)
{
    return guard->held <= MAX(room(guard), guard->allowed / 8);
}

void guard_collect(struct script *script)
{
    guard_enter(script, script->main, 0); /* a trusted script can have finalizers */
    /* A collection at most halves Lua's table of strings, which matters if that is all there is. */
    size_t before;
    do {
        before = script->guard.used;
        lua_gc(script->main, LUA_GCCOLLECT);
    } while (script->guard.used < before / 8 * 7 && script->guard.used > IDLE_BYTES);
    guard_leave(script);
    note_in_use(&script->guard);
    script->guard.refused = 0;
}

/* Lua collects only while it allocates. */
void guard_tidy(struct script *script)
{
    struct guard *guard = &script->guard;
    script_trim_scratch(script);
    if (guard->used < guard->in_use)
        note_in_use(guard);
    size_t grown = guard->used - guard->in_use;
    if (script->calls.length == 0 && grown > MAX(guard->in_use, IDLE_BYTES))
        guard_collect(script);
}

bool guard_recover(struct script *script)
{
    guard_collect(script);
    bool full = script->guard.used > script->guard.allowed / 4 * 3;
    if (full && !script->retired && script->calls.length == 0)
        agent_renew(script->agent);
    return !full;
}
