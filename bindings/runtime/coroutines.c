#include "runtime/coroutines.h"

#include "runtime/call.h"
#include "runtime/guard.h"

/* Before 5.4.5, Lua does not count the C stack that nested closing takes. */
enum { MAX_NESTED_CLOSES = 8 };

/* How the results of a resumption go back to the script. */
enum manner { AS_RESUME, AS_WRAP };

static_assert(sizeof(struct coroutine_marks) <= LUA_EXTRASPACE, "the marks must fit");

enum state { RUNNING, SUSPENDED, NORMAL, DEAD };

static const char *const state_names[] = {"running", "suspended", "normal", "dead"};

static enum state state_of(lua_State *L, lua_State *thread)
{
    if (thread == L)
        return RUNNING;
    if (coroutine_marks(thread)->broken)
        return DEAD;
    if (coroutine_marks(thread)->held || thread == script_of(L)->main)
        return NORMAL;
    bool fresh = lua_status(thread) == LUA_OK && lua_gettop(thread) > 0;
    return fresh || lua_status(thread) == LUA_YIELD ? SUSPENDED : DEAD;
}

static lua_State *check_thread(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTHREAD);
    return lua_tothread(L, 1);
}

int coroutine_close(lua_State *L, lua_State *thread)
{
    struct script *script = script_of(L);
    struct coroutine_marks *marks = coroutine_marks(thread);
    if (script->guard.overrun) {
        marks->broken = true;
        return LUA_OK;
    }
    bool held = marks->held;
    marks->held = true;
    script->guard.closing++;
    script->guard.unyieldable++;
    guard_switch(script, thread);
#if LUA_VERSION_RELEASE_NUM >= 50406
    int status = lua_closethread(thread, L);
#else
    int status = lua_resetthread(thread);
#endif
    guard_switch(script, L);
    script->guard.unyieldable--;
    script->guard.closing--;
    marks->held = held;
    return status;
}

/* Hands back the error on top of the stack. */
static int report_error(lua_State *L, enum manner manner)
{
    if (manner == AS_WRAP)
        return lua_error(L);
    lua_pushboolean(L, false);
    lua_insert(L, -2);
    return 2;
}

static int report(lua_State *L, lua_State *thread, int status, int results, enum manner manner)
{
    if (status != LUA_OK && status != LUA_YIELD) {
        if (manner == AS_WRAP && script_of(L)->guard.closing < MAX_NESTED_CLOSES)
            coroutine_close(L, thread);
        guard_check(L);
        lua_xmove(thread, L, 1);
        return report_error(L, manner);
    }
    if (!lua_checkstack(L, results + 1)) {
        lua_pop(thread, results);
        lua_pushliteral(L, "too many results to resume");
        return report_error(L, manner);
    }
    if (manner == AS_RESUME)
        lua_pushboolean(L, true);
    lua_xmove(thread, L, results);
    return results + (manner == AS_RESUME);
}

static int carry_on(lua_State *L, int status, lua_KContext manner);

/* Runs the coroutine at index 1, which has its `arguments`. */
static int run(lua_State *L, int arguments, enum manner manner)
{
    struct script *script = script_of(L);
    lua_State *thread = lua_tothread(L, 1);
    int unyieldable = !lua_isyieldable(L), results;
    coroutine_marks(thread)->held = true;
    script->guard.unyieldable += unyieldable;
    guard_switch(script, thread);
    int status = lua_resume(thread, L, arguments, &results);
    guard_switch(script, L);
    script->guard.unyieldable -= unyieldable;

    struct call *call = script->current;
    if (call && call->pause != PAUSE_NONE) {
        if (!call->nested)
            call->nested = g_ptr_array_new();
        g_ptr_array_add(call->nested, thread);
        return lua_yieldk(L, 0, manner, carry_on);
    }
    *coroutine_marks(thread) = (struct coroutine_marks){.broken = script->guard.overrun};
    guard_check(L);
    return report(L, thread, status, results, manner);
}

static int carry_on(lua_State *L, int, lua_KContext manner)
{
    return run(L, 0, (enum manner)manner);
}

static int resume_in(lua_State *L, enum manner manner)
{
    lua_State *thread = check_thread(L);
    int arguments = lua_gettop(L) - 1;
    enum state state = state_of(L, thread);
    if (state != SUSPENDED) {
        lua_pushfstring(L, "cannot resume %s coroutine", state == DEAD ? "dead" : "non-suspended");
    } else if (!lua_checkstack(thread, arguments)) {
        lua_pushliteral(L, "too many arguments to resume");
    } else {
        lua_xmove(L, thread, arguments);
        return run(L, arguments, manner);
    }
    return report_error(L, manner);
}

static int coroutine_resume(lua_State *L)
{
    return resume_in(L, AS_RESUME);
}

static int call_wrapped(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    return resume_in(L, AS_WRAP);
}

static int coroutine_wrap(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_State *thread = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, thread, 1);
    lua_pushcclosure(L, call_wrapped, 1);
    return 1;
}

static int coroutine_status(lua_State *L)
{
    lua_pushstring(L, state_names[state_of(L, check_thread(L))]);
    return 1;
}

static int close_for_script(lua_State *L)
{
    lua_State *thread = check_thread(L);
    enum state state = state_of(L, thread);
    if (state == RUNNING || state == NORMAL)
        return luaL_error(L, "cannot close a %s coroutine", state_names[state]);
    if (script_of(L)->guard.closing >= MAX_NESTED_CLOSES)
        return luaL_error(L, "coroutine.close is nested too deeply");
    if (coroutine_marks(thread)->broken) {
        lua_pushliteral(L, "the coroutine was stopped for passing a limit");
        return report_error(L, AS_RESUME);
    }
    int status = coroutine_close(L, thread);
    guard_check(L);
    return report(L, thread, status, 0, AS_RESUME);
}

/* Lua runs a message handler with hooks off if the error came from a hook. */
static int handle_unless_overrun(lua_State *L)
{
    if (script_of(L)->guard.overrun)
        return 1;
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    return 1;
}

static int return_all(lua_State *L, int, lua_KContext)
{
    return lua_gettop(L);
}

static int guarded_xpcall(lua_State *L)
{
    luaL_checktype(L, 2, LUA_TFUNCTION);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, handle_unless_overrun, 1);
    lua_replace(L, 2);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
    return lua_gettop(L);
}

void coroutines_install(lua_State *L)
{
    static const luaL_Reg functions[] = {{"resume", coroutine_resume},
                                         {"wrap", coroutine_wrap},
                                         {"status", coroutine_status},
                                         {"close", close_for_script},
                                         {nullptr, nullptr}};
    luaL_setfuncs(L, functions, 0);
    lua_getglobal(L, "xpcall");
    lua_pushcclosure(L, guarded_xpcall, 1);
    lua_setglobal(L, "xpcall");
}
