/* The `caucus.testing` module. Unlike the others, it lives in a spec's Lua state. */
#include <math.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/store.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/text_list.h"
#include "testing/stubs.h"
#include "voting/rehearsal.h"

#define AGENT_TYPE "caucus.testing.agent"
#define ABSTAINED "abstained"

constexpr double DEFAULT_NOW = 1893456000; /* 2030-01-01T00:00:00Z */
/* The collector cannot see a host's memory and descriptors, so it is told of this much. */
enum { HOST_KIB = 1024 };

CAUCUS_API int luaopen_caucus_testing(lua_State *L);

[[noreturn]] static void raise_failure(lua_State *L, const struct caucus_error *error)
{
    raise_error(L, "%s", error->message);
}

/* For a method that only looks, and so may be called from a stub. */
static struct rig *check_rig(lua_State *L)
{
    struct rig *rig = luaL_checkudata(L, 1, AGENT_TYPE);
    luaL_argcheck(L, rig->host, 1, "the agent is closed");
    return rig;
}

static struct rig *check_idle_rig(lua_State *L)
{
    struct rig *rig = check_rig(L);
    if (rig->in_stub)
        raise_error(L, "a stub cannot drive the agent that is waiting for it");
    json_array_clear(rig->borrowed);
    rig->spins = 0;
    return rig;
}

static struct agent *loaded_agent(lua_State *L, struct rig *rig)
{
    struct caucus_error error;
    struct agent *agent = rig_agent(rig, &error);
    if (!agent)
        raise_failure(L, &error);
    return agent;
}

static struct agent *started_agent(lua_State *L, struct rig *rig)
{
    struct agent *agent = loaded_agent(L, rig);
    if (agent->state == AGENT_LOADED)
        agent_start(agent);
    return agent;
}

/* The value at `index`, which lasts until the next method. */
static json_t *borrow_json(lua_State *L, struct rig *rig, int index)
{
    const GString *text = json_encode_foreign(L, index, rig->scratch);
    json_t *value = json_parse(text->str, text->len, nullptr);
    json_array_append_new(rig->borrowed, value);
    return value;
}

/* The same for a table, which may be absent. */
static json_t *borrow_object(lua_State *L, struct rig *rig, int index)
{
    if (lua_isnil(L, index)) {
        lua_newtable(L);
        lua_replace(L, index);
    }
    json_t *object = borrow_json(L, rig, index);
    luaL_argexpected(L, json_is_object(object), index, "table with named keys");
    return object;
}

static void run_until(lua_State *L, struct rig *rig, enum goal goal, double seconds)
{
    double limit = loop_steady(rig->worker->loop) + seconds;
    for (struct exchange *exchange; (exchange = rig_run(rig, goal, limit));)
        stubs_answer(L, rig, exchange);
}

/* Handlers */

static const char *check_handler(lua_State *L, const struct agent *agent, const char *name)
{
    for (const char *const *each = agent->handlers; *each; each++)
        if (strcmp(*each, name) == 0 && script_has(agent->script, name))
            return *each;
    raise_error(L, "%s has no %s", program_name(agent->program), name);
}

static int push_call_outcome(lua_State *L, struct rig *rig, double timeout)
{
    run_until(L, rig, GOAL_CALL_ENDED, timeout);
    if (rig->call) {
        call_detach(g_steal_pointer(&rig->call));
        fail(&rig->error, CAUCUS_TIMEOUT, "the handler is still running after %g s", timeout);
    }
    if (rig->error.code != CAUCUS_OK)
        return push_failure(L, &rig->error);
    if (rig->value)
        json_push(L, rig->value);
    else if (rig->choosing)
        lua_pushliteral(L, ABSTAINED);
    else
        lua_pushboolean(L, true);
    return 1;
}

/* The caller owns it. */
static json_t *check_invitation(lua_State *L, struct rig *rig, struct caucus_error *error)
{
    if (lua_type(L, 2) == LUA_TSTRING)
        return rehearsal_read_invitation(check_text(L, 2), error);
    json_t *given = borrow_object(L, rig, 2);
    if (json_object_get(given, "event_type") || json_object_get(given, "subject_spec"))
        return rehearsal_invitation(given, error);
    check_options(L, 2,
                  (const char *const[]){"options", "metadata", "title", "description", "custom",
                                        "task_id", nullptr});
    for (const char *const *key = (const char *const[]){"title", "description", "task_id", nullptr};
         *key; key++)
        text_option(L, 2, *key, nullptr);
    return rehearsal_plan_invitation(given, rig->id, error);
}

/* agent:invite([invitation]) -> ballot | ABSTAINED | nil, message, code */
static int agent_invite(lua_State *L)
{
    struct rig *rig = check_idle_rig(L);
    lua_settop(L, 2);
    struct agent *agent = started_agent(L, rig);
    struct caucus_error error;
    json_t *invitation = check_invitation(L, rig, &error);
    if (!invitation || !rig_invite(rig, agent, invitation, &error))
        raise_failure(L, &error);
    return push_call_outcome(L, rig, INFINITY);
}

/* agent:report([report], [{attempt, timeout}]) -> true | nil, message, code */
static int agent_report(lua_State *L)
{
    struct rig *rig = check_idle_rig(L);
    lua_settop(L, 3);
    check_options(L, 3, (const char *const[]){"attempt", "timeout", nullptr});
    double timeout = seconds_option(L, 3, "timeout", DAY);
    luaL_argcheck(L, isfinite(timeout), 3, "the timeout must be finite");
    if (!push_option(L, 3, "attempt", LUA_TNUMBER))
        lua_pushinteger(L, 1);
    json_t *attempt = borrow_json(L, rig, -1), *report = borrow_object(L, rig, 2);
    json_t *task_id =
        rehearsal_complete_report(report, rig->invitation, rig->id, loop_wall(rig->worker->loop));
    luaL_argcheck(L, task_id, 2, "its task must be a table with named keys");
    struct agent *agent = started_agent(L, rig);
    struct call_request request = {check_handler(L, agent, "on_result"),
                                   .arguments = {task_id, report, attempt}};
    rig_call(rig, agent, &request);
    return push_call_outcome(L, rig, timeout);
}

/* agent:call(handler, ...) -> its result, or true | nil, message, code */
static int agent_call(lua_State *L)
{
    struct rig *rig = check_idle_rig(L);
    struct agent *agent = started_agent(L, rig);
    struct call_request request = {check_handler(L, agent, check_text(L, 2)),
                                   .time_limit = rig->worker->config->time_limit,
                                   .wants_value = true};
    int count = lua_gettop(L) - 2;
    luaL_argcheck(L, count <= (int)G_N_ELEMENTS(request.arguments), lua_gettop(L),
                  "no handler takes so many arguments");
    for (int i = 0; i < count; i++)
        request.arguments[i] = borrow_json(L, rig, 3 + i);
    rig_call(rig, agent, &request);
    return push_call_outcome(L, rig, INFINITY);
}

/* Life and time */

/* agent:advance(seconds) */
static int agent_advance(lua_State *L)
{
    struct rig *rig = check_idle_rig(L);
    double seconds = check_seconds(L, 2);
    luaL_argcheck(L, isfinite(seconds), 2, "expected a finite number of seconds");
    started_agent(L, rig);
    run_until(L, rig, GOAL_TIME, seconds);
    return 0;
}

/* agent:start() */
static int agent_begin(lua_State *L)
{
    lua_settop(L, 1);
    lua_pushinteger(L, 0);
    return agent_advance(L);
}

/* agent:stop() */
static int agent_end(lua_State *L)
{
    struct rig *rig = check_idle_rig(L);
    agent_stop(started_agent(L, rig));
    run_until(L, rig, GOAL_AGENT_GONE, INFINITY);
    return 0;
}

/* agent:now() -> seconds since 1970 */
static int agent_now(lua_State *L)
{
    lua_pushnumber(L, loop_wall(check_rig(L)->worker->loop));
    return 1;
}

static int agent_close(lua_State *L)
{
    rig_clear(lua_touserdata(L, 1));
    return 0;
}

/* What it has done */

/* agent:get(key) -> the value in its store */
static int agent_get(lua_State *L)
{
    struct rig *rig = check_idle_rig(L);
    const char *key = check_text(L, 2);
    json_t *value;
    struct caucus_error error;
    if (!store_get(loaded_agent(L, rig), SCRIPT_SCOPE, key, &value, &error))
        raise_failure(L, &error);
    if (value)
        json_push_owned(L, value);
    else
        lua_pushnil(L);
    return 1;
}

/* agent:set(key, value) */
static int agent_set(lua_State *L)
{
    struct rig *rig = check_idle_rig(L);
    const char *key = check_text(L, 2);
    luaL_checkany(L, 3);
    struct agent *agent = loaded_agent(L, rig);
    const char *json = lua_isnil(L, 3) ? nullptr : json_encode_foreign(L, 3, rig->scratch)->str;
    struct caucus_error error;
    if (!store_set(agent, SCRIPT_SCOPE, key, json, nullptr, nullptr, &error))
        raise_failure(L, &error);
    return 0;
}

static int push_text(lua_State *L, const GString *text)
{
    lua_pushlstring(L, text->str, text->len);
    return 1;
}

/* agent:log() -> text */
static int agent_log(lua_State *L)
{
    return push_text(L, check_rig(L)->log);
}

/* agent:output() -> text */
static int agent_output(lua_State *L)
{
    return push_text(L, check_rig(L)->output);
}

/* agent:stub(pattern, reply) */
static int agent_stub(lua_State *L)
{
    check_rig(L);
    stubs_add(L);
    return 0;
}

/* agent:requests([pattern]) -> list */
static int agent_requests(lua_State *L)
{
    check_rig(L);
    stubs_push_requests(L, lua_isnoneornil(L, 2) ? nullptr : check_text(L, 2));
    return 1;
}

/* Loading */

/* Only those about scripts, so that nothing here can name a server or the user's state. */
static void set_flags(lua_State *L, struct caucus_config *config)
{
    for (const char **pair = to_text_pairs(L, "option 'flags'"); *pair; pair += 2) {
        const struct option *option = options_find(config_options, pair[0]);
        if (!option || option->groups != CONFIG_SCRIPTS)
            raise_error(L, "'%s' is not a flag for scripts, such as time-limit", pair[0]);
        struct caucus_error error;
        if (!option_set(option, config, pair[1], pair[0], &error))
            raise_failure(L, &error);
    }
}

/* testing.load(path, [{id, settings, now, flags}]) -> agent */
static int load(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"invite", agent_invite},     {"report", agent_report}, {"call", agent_call},
        {"advance", agent_advance},   {"start", agent_begin},   {"stop", agent_end},
        {"now", agent_now},           {"get", agent_get},       {"set", agent_set},
        {"log", agent_log},           {"output", agent_output}, {"stub", agent_stub},
        {"requests", agent_requests}, {"__gc", agent_close},    {nullptr, nullptr}};
    enum { PATH = 1, OPTIONS, AGENT };
    const char *path = check_text(L, PATH);
    check_options(L, OPTIONS, (const char *const[]){"id", "settings", "now", "flags", nullptr});
    lua_settop(L, OPTIONS);
    lua_gc(L, LUA_GCSTEP, HOST_KIB);

    struct rig *rig = new_object(L, sizeof *rig, AGENT_TYPE, methods);
    stubs_init(L);
    rig_init(rig);
    rig->path = g_strdup(path);
    rig->id = g_strdup(text_option(L, OPTIONS, "id", REHEARSAL_AGENT));
    if (push_option(L, OPTIONS, "settings", LUA_TTABLE))
        rig->settings = json_incref(borrow_object(L, rig, lua_gettop(L)));
    if (push_option(L, OPTIONS, "flags", LUA_TTABLE))
        set_flags(L, rig->config);
    struct caucus_error error;
    if (!rig_open(rig, seconds_option(L, OPTIONS, "now", DEFAULT_NOW), &error))
        raise_failure(L, &error);
    lua_settop(L, AGENT);
    return 1;
}

int luaopen_caucus_testing(lua_State *L)
{
    static const luaL_Reg functions[] = {{"load", load}, {nullptr, nullptr}};
    luaL_newlib(L, functions);
    lua_pushliteral(L, ABSTAINED);
    lua_setfield(L, -2, "ABSTAINED");
    open_json(L); /* the rest of it needs a script's state */
    for (const char *const *name = (const char *const[]){"array", "null", nullptr}; *name; name++) {
        lua_getfield(L, -1, *name);
        lua_setfield(L, -3, *name);
    }
    lua_pop(L, 1);
    return 1;
}
