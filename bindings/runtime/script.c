/* A version of a script, from loading to closing. */
#include <string.h>

#include <lualib.h>

#include "core/error.h"
#include "core/text.h"
#include "runtime/arguments.h"
#include "runtime/call.h"
#include "runtime/coroutines.h"
#include "runtime/failure.h"
#include "runtime/guard.h"
#include "runtime/json_bridge.h"
#include "runtime/require.h"
#include "sandbox/sandbox.h"

enum { KEPT_SCRATCH_BYTES = 4096 };

bool script_protect(struct script *script, lua_CFunction body, void *data,
                    struct caucus_error *error)
{
    lua_State *L = script->main;
    guard_enter(script, L, 0);
    lua_pushcfunction(L, body);
    lua_pushlightuserdata(L, data);
    int status = lua_pcall(L, 1, 0, 0);
    guard_leave(script);
    if (status == LUA_OK)
        return true;
    if (script->guard.overrun || status == LUA_ERRMEM)
        guard_explain(script, error);
    else
        fail(error, CAUCUS_SCRIPT, "%s",
             lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error with no text");
    lua_pop(L, 1);
    return false;
}

void script_trim_scratch(struct script *script)
{
    if (script->scratch && script->scratch->allocated_len > KEPT_SCRATCH_BYTES)
        g_string_free(g_steal_pointer(&script->scratch), TRUE);
}

GString *script_scratch(lua_State *L)
{
    struct script *script = script_of(L);
    if (!script->scratch)
        script->scratch = g_string_new(nullptr);
    return g_string_truncate(script->scratch, 0);
}

/* Handlers are fields of the table that the script returned, or else globals, or else what a
 * module stands in with. */

static void push_own_handler(lua_State *L, const char *name)
{
    if (lua_rawgeti(L, LUA_REGISTRYINDEX, script_of(L)->returned) != LUA_TTABLE) {
        lua_pushnil(L);
    } else {
        lua_getfield(L, -1, name);
    }
    if (lua_isnil(L, -1)) {
        lua_pop(L, 2);
        lua_pushglobaltable(L);
        lua_pushstring(L, name);
        lua_rawget(L, -2); /* a script may make unknown globals raise */
    }
    lua_remove(L, -2);
}

void script_push_handler(lua_State *L, const char *name)
{
    push_own_handler(L, name);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        lua_getfield(L, LUA_REGISTRYINDEX, name);
    }
}

void script_set_default_handler(lua_State *L, const char *name)
{
    lua_setfield(L, LUA_REGISTRYINDEX, name);
}

static void find_handlers(lua_State *L)
{
    struct script *script = script_of(L);
    const char *const *names = script->agent->handlers;
    for (unsigned i = 0; names[i]; i++) {
        g_assert(i < 8 * sizeof script->handlers);
        script_push_handler(L, names[i]);
        if (lua_isfunction(L, -1))
            script->handlers |= 1U << i;
        else if (!lua_isnil(L, -1))
            raise_error(L, "%s: %s must be a function, not a %s", program_name(script->program),
                        names[i], luaL_typename(L, -1));
        push_own_handler(L, names[i]);
        script->has_purpose |= lua_isfunction(L, -1);
        lua_pop(L, 2);
    }
    if (!script->has_purpose) /* a file that ends after its requires is half written */
        script->handlers = 0;
}

bool script_has(const struct script *script, const char *handler)
{
    const char *const *names = script->agent->handlers;
    for (unsigned i = 0; names[i]; i++)
        if (strcmp(names[i], handler) == 0)
            return script->handlers & (1U << i);
    return false;
}

static void warn_if_typo(const struct script *script, const char *name)
{
    const struct agent *agent = script->agent;
    if (g_strv_contains(agent->handlers, name))
        return;
    const char *meant = text_closest(name, agent->handlers);
    if (meant && !script_has(script, meant))
        agent_log_of_script(agent, CAUCUS_WARN,
                            "%s defines %s, which is not a handler; did you mean %s?",
                            program_name(script->program), name, meant);
}

/* Reading a table with lua_next allocates nothing, so this cannot raise. */
void script_warn_of_typos(const struct script *script)
{
    lua_State *L = script->main;
    const int tables[] = {script->returned, LUA_RIDX_GLOBALS};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (lua_rawgeti(L, LUA_REGISTRYINDEX, tables[i]) == LUA_TTABLE)
            for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
                if (lua_type(L, -2) == LUA_TSTRING && lua_isfunction(L, -1) &&
                    !lua_iscfunction(L, -1))
                    warn_if_typo(script, lua_tostring(L, -2));
        lua_pop(L, 1);
    }
}

/* Loading */

struct loading {
    struct caucus_error unreadable;
    char **traceback;
};

static int note_traceback(lua_State *L)
{
    struct loading *loading = lua_touserdata(L, lua_upvalueindex(1));
    if (script_of(L)->guard.overrun)
        return 1;
    failure_push_traceback(L, L, 1);
    g_free(*loading->traceback);
    *loading->traceback = g_strdup(lua_tostring(L, -1));
    failure_push_text(L, 1);
    return 1;
}

static int run_top_level(lua_State *L)
{
    struct loading *loading = lua_touserdata(L, 1);
    sandbox_open(L);
    lua_getglobal(L, LUA_COLIBNAME);
    coroutines_install(L);
    require_install(L);

    lua_pushvalue(L, 1);
    lua_pushcclosure(L, note_traceback, 1);
    if (!push_chunk(L, nullptr, &loading->unreadable))
        return 0;
    if (lua_pcall(L, 0, 1, -2) != LUA_OK)
        return lua_error(L);
    script_of(L)->returned = luaL_ref(L, LUA_REGISTRYINDEX);
    find_handlers(L);
    return 0;
}

struct script *script_load(struct agent *agent, struct caucus_error *error, char **traceback)
{
    struct script *script = g_new(struct script, 1);
    *script = (struct script){.agent = agent,
                              .loop = agent->worker->loop,
                              .program = program_ref(agent->program),
                              .returned = LUA_NOREF,
                              .spare_thread = LUA_NOREF,
                              .turn.run = calls_take_turn};
    guard_init(&script->guard, agent->worker->config);
    script->main = lua_newstate(guard_allocate, script);
    if (!script->main)
        g_error("out of memory");
    *coroutine_marks(script->main) = (struct coroutine_marks){}; /* new coroutines copy these */

    struct loading loading = {.unreadable.code = CAUCUS_OK, .traceback = traceback};
    if (script_protect(script, run_top_level, &loading, error) &&
        (loading.unreadable.code == CAUCUS_OK ||
         fail(error, loading.unreadable.code, "%s", loading.unreadable.message))) {
        guard_tidy(script);
        return script;
    }
    script_free(script);
    return nullptr;
}

static int take_returned(lua_State *L)
{
    json_t **value = lua_touserdata(L, 1);
    lua_rawgeti(L, LUA_REGISTRYINDEX, script_of(L)->returned);
    *value = json_take(L, -1);
    return 0;
}

json_t *script_returned(struct script *script, struct caucus_error *error)
{
    json_t *value = nullptr;
    script_protect(script, take_returned, &value, error);
    return value;
}

/* Life after loading */

void standing_add(struct script *script, struct standing *standing)
{
    list_append(&script->standing, &standing->link, standing);
    if (script->retired)
        standing_end(script, standing);
    else if (script->started)
        standing->begin(standing);
}

void standing_end(struct script *script, struct standing *standing)
{
    if (!list_linked(&standing->link))
        return;
    list_remove(&script->standing, &standing->link);
    standing->end(standing);
}

static void begin_standing(struct script *script, bool early)
{
    LIST_EACH(link, &script->standing) {
        struct standing *standing = link->data;
        if (standing->early == early)
            standing->begin(standing);
    }
}

void script_accept(struct script *script)
{
    begin_standing(script, true);
}

void script_start(struct script *script)
{
    script->started = true;
    job_queue(script->loop, &script->turn);
    begin_standing(script, false);
}

void script_retire(struct script *script)
{
    script->retired = true;
    while (script->standing.head)
        standing_end(script, script->standing.head->data);
    calls_cancel_background(script);
}

bool script_idle(const struct script *script)
{
    return script->calls.length == 0;
}

void script_free(struct script *script)
{
    if (!script)
        return;
    script_retire(script);
    calls_end_all(script);
    lua_close(script->main);
    job_cancel(script->loop, &script->turn);
    if (script->scratch)
        g_string_free(script->scratch, TRUE);
    program_unref(script->program);
    g_free(script);
}
