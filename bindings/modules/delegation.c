/* The `caucus.delegation` module. */
#include "delegation/delegation.h"

#include <string.h>

#include "modules/modules.h"
#include "net/amqp.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

#define CALL_KEYS                                                                                  \
    "timeout", "retries", "resend", "breaker", "cooldown", "tenant", "conversation", "traceparent"

enum { MOST_REPEATS = 1000 };

static const char *label_option(lua_State *L, int index, const char *key)
{
    const char *label = text_option(L, index, key, nullptr);
    if (label && strlen(label) > AMQP_MOST_NAME_BYTES)
        raise_error(L, "option '%s' is longer than %d bytes", key, AMQP_MOST_NAME_BYTES);
    return label;
}

static struct fan_out_terms read_terms(lua_State *L, int index)
{
    struct fan_out_terms terms = fan_out_terms();
    terms.timeout = seconds_option(L, index, "timeout", terms.timeout);
    terms.retries = count_option(L, index, "retries", 0, 0, MOST_REPEATS);
    terms.resend = count_option(L, index, "resend", 0, 0, MOST_REPEATS);
    terms.breaker = count_option(L, index, "breaker", 0, 0, MOST_REPEATS);
    terms.cooldown = seconds_option(L, index, "cooldown", terms.cooldown);
    terms.labels = (struct task_labels){label_option(L, index, "tenant"),
                                        label_option(L, index, "conversation"),
                                        label_option(L, index, "traceparent")};
    return terms;
}

static void read_policy(lua_State *L, int index, struct fan_out_terms *terms)
{
    const char *name = text_option(L, index, "policy", policy_names[POLICY_ALL]);
    while (policy_names[terms->policy] && strcmp(policy_names[terms->policy], name) != 0)
        terms->policy++;
    if (!policy_names[terms->policy])
        raise_error(L, "option 'policy' must be \"all\", \"any\" or \"majority\"");
    if (push_option(L, index, "threshold", LUA_TNUMBER))
        terms->threshold = lua_tonumber(L, -1);
    if (!(terms->threshold > 0 && terms->threshold < 1))
        raise_error(L, "option 'threshold' must be above 0 and below 1");
    terms->partial = switch_option(L, index, "partial");
    lua_pop(L, 1);
}

static void cancel_fan_out(void *fan_out)
{
    fan_out_cancel(fan_out);
}

/* On top of the stack: the tasks, and the payload or nil. They cross in one table, so that nothing
 * can raise while one of them is held. */
static int send_tasks(lua_State *L, struct fan_out_terms *terms, mail_answer *answer)
{
    struct agent *agent = agent_of(L);
    struct caucus_error error;
    check_can_wait(L);
    if (agent->worker->config->amqp_url && !amqp_available(&error))
        return push_failure(L, &error);
    lua_createtable(L, 0, 2);
    lua_insert(L, -3);
    lua_setfield(L, -3, "payload");
    lua_setfield(L, -2, "tasks");
    terms->cause = current_cause(L);

    json_t *both = json_take(L, lua_gettop(L));
    struct wait *wait = wait_begin(L);
    struct fan_out *fan_out =
        fan_out_start(agent->worker, agent, json_object_get(both, "tasks"),
                      json_object_get(both, "payload"), terms, answer, wait, &error);
    json_decref(both);
    if (!fan_out && error.code == CAUCUS_INVALID)
        raise_error(L, "%s", error.message);
    if (!fan_out)
        wait_fail(wait, &error);
    return wait_suspend(L, cancel_fan_out, fan_out, INFINITY);
}

static void answer_with_result(void *wait, json_t *outcome, const struct caucus_error *error)
{
    const json_t *reply = json_array_get(json_object_get(outcome, "replies"), 0);
    wait_answer(wait, json_object_get(reply, "result"), error);
}

static void answer_regardless(void *wait, json_t *outcome, const struct caucus_error *)
{
    wait_succeed(wait, outcome);
}

/* delegation.call(queue, payload, options) -> result. Yields. */
static int call(lua_State *L)
{
    luaL_argcheck(L, delegation_is_queue(check_text(L, 1)), 1, "not a queue's name");
    check_options(L, 3, (const char *const[]){CALL_KEYS, nullptr});
    struct fan_out_terms terms = read_terms(L, 3);
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, 1);
    lua_rawseti(L, -2, 1);
    lua_pushvalue(L, 2);
    return send_tasks(L, &terms, answer_with_result);
}

/* delegation.fan_out(tasks, options) -> outcome. Yields. */
static int fan_out(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    check_options(
        L, 2,
        (const char *const[]){"payload", "policy", "threshold", "partial", CALL_KEYS, nullptr});
    struct fan_out_terms terms = read_terms(L, 2);
    read_policy(L, 2, &terms);
    lua_pushvalue(L, 1);
    push_option(L, 2, "payload", LUA_TNONE);
    return send_tasks(L, &terms, terms.partial ? answer_regardless : wait_answer);
}

/* Serving */

struct declaration {
    struct standing standing;
    struct agent *agent;
    char *queue;
    unsigned concurrency;
};

static void begin(struct standing *standing)
{
    const struct declaration *declaration = OWNER(standing, struct declaration, standing);
    delegation_serve(declaration->agent, declaration->queue, declaration->concurrency);
}

static void end(struct standing *standing)
{
    g_autofree struct declaration *declaration = OWNER(standing, struct declaration, standing);
    g_free(declaration->queue);
}

/* delegation.serve{queue, concurrency} */
static int serve(lua_State *L)
{
    check_options(L, 1, (const char *const[]){"queue", "concurrency", nullptr});
    const char *queue = text_option(L, 1, "queue", nullptr);
    unsigned concurrency = count_option(L, 1, "concurrency", 1, 1, MAX_CONCURRENCY);
    luaL_argcheck(L, !queue || delegation_is_queue(queue), 1, "not a queue's name");
    if (script_of(L)->current)
        raise_error(L, "delegation.serve belongs at the script's top level");
    struct declaration *declaration = g_new(struct declaration, 1);
    *declaration = (struct declaration){
        {begin, end, .early = true}, agent_of(L), g_strdup(queue), concurrency};
    standing_add(script_of(L), &declaration->standing);
    return 0;
}

int open_delegation(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"call", call}, {"fan_out", fan_out}, {"serve", serve}, {nullptr, nullptr}};
    luaL_newlib(L, functions);
    return 1;
}
