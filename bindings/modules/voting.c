/* The `voting` module. */
#include <stdlib.h>
#include <string.h>

#include "core/json.h"
#include "core/text.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/handler_call.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"
#include "voting/ballot.h"
#include "voting/documents.h"
#include "voting/voting.h"

constexpr double REQUEST_SECONDS = 30;
static const char *const timeout_only[] = {"timeout", nullptr};

static const char *check_task_id(lua_State *L)
{
    const char *id = check_text(L, 1);
    luaL_argcheck(L, text_is_id(id), 1, "not a task id");
    return id;
}

/* Looking at invitations and reports */

static int compare_ids(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* voting.options(info) -> the option ids, sorted by their bytes */
static int options(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_argcheck(L, lua_getfield(L, 1, "voting_options_map") == LUA_TTABLE, 1,
                  "expected the info that choose gets");
    int map = lua_gettop(L);
    size_t room = 0, count = 0;
    for (lua_pushnil(L); lua_next(L, map); lua_pop(L, 1), room++)
        luaL_argcheck(L, lua_type(L, -2) == LUA_TSTRING, 1, "option ids must be strings");
    const char **ids = lua_newuserdatauv(L, room * sizeof *ids, 0);
    lua_createtable(L, (int)room, 0);
    for (lua_pushnil(L); count < room && lua_next(L, map); lua_pop(L, 1))
        ids[count++] = lua_tostring(L, -2);
    lua_settop(L, map + 2);
    qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t i = 0; i < count; i++) {
        lua_pushstring(L, ids[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    json_mark_array(L);
    return 1;
}

/* voting.won(report) -> whether this agent is among the winners */
static int won(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    lua_pushstring(L, agent_of(L)->id);
    bool found = false;
    if (lua_getfield(L, 1, "winners") == LUA_TTABLE)
        for (lua_Integer i = 1; !found && lua_rawgeti(L, 3, i) != LUA_TNIL; lua_pop(L, 1), i++)
            found = lua_rawequal(L, 2, -1);
    lua_pushboolean(L, found);
    return 1;
}

/* voting.unchecked(ballot) -> the ballot, marked so that it may name a write-in */
static int unchecked(lua_State *L)
{
    luaL_argexpected(L, lua_istable(L, 1) || lua_type(L, 1) == LUA_TSTRING, 1,
                     "option id or table");
    lua_settop(L, 1);
    mark_with_tag(L, TAG_UNCHECKED);
    return 1;
}

/* Requests. Each takes {timeout}, and yields. */

static void cancel_request(void *request)
{
    request_cancel(request);
}

/* A status of null means that the task has none. */
static void answer_request(void *wait, json_t *answer, const struct caucus_error *error)
{
    wait_answer(wait, json_is_null(answer) ? nullptr : answer, error);
}

static struct request *ask(lua_State *L, struct wait *wait, const struct question *question,
                           double timeout)
{
    struct caucus_error error;
    struct request *request =
        client_ask(voting_client(agent_of(L)), question, timeout, answer_request, wait, &error);
    if (!request)
        wait_fail(wait, &error);
    return request;
}

static int ask_about_task(lua_State *L, enum route route)
{
    struct question question = {route, .subject = check_task_id(L)};
    check_options(L, 2, timeout_only);
    double timeout = seconds_option(L, 2, "timeout", REQUEST_SECONDS);
    return wait_suspend(L, cancel_request, ask(L, wait_begin(L), &question, timeout), INFINITY);
}

/* voting.get_status(task_id) -> "scheduled" | "started" | "complete" */
static int get_status(lua_State *L)
{
    return ask_about_task(L, ROUTE_STATUS);
}

/* voting.get_report(task_id) -> the report, which is empty until the task is complete */
static int get_report(lua_State *L)
{
    return ask_about_task(L, ROUTE_REPORT);
}

/* voting.get_bundle(task_id) -> the task, its specs and its votes */
static int get_bundle(lua_State *L)
{
    return ask_about_task(L, ROUTE_BUNDLE);
}

/* Sends the task at index 1, or with `from_plan`, the peer election that it describes. */
static int send_task(lua_State *L, enum route route, int settings, bool from_plan)
{
    double timeout = seconds_option(L, settings, "timeout", REQUEST_SECONDS);
    struct question question = {route, .idempotency_key =
                                           text_option(L, settings, "idempotency_key", nullptr)};
    check_can_wait(L);
    json_t *payload = json_take(L, 1);
    struct caucus_error error;
    if (from_plan) {
        json_t *plan = payload;
        const char *creator = json_text_at(plan, "creator");
        payload = task_for_peers(plan, creator ? creator : agent_of(L)->id, &error);
        json_decref(plan);
    }
    if (!payload)
        raise_error(L, "%s", error.message);

    task_mend_empty_fields(payload);
    char *body = json_to_text(payload);
    json_decref(payload);
    question.body = body;
    struct request *request = ask(L, wait_begin(L), &question, timeout);
    g_free(body);
    return wait_suspend(L, cancel_request, request, INFINITY);
}

/* voting.create_task(payload, {timeout, idempotency_key}) -> task id */
static int create_task(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    check_options(L, 2, (const char *const[]){"timeout", "idempotency_key", nullptr});
    return send_task(L, ROUTE_CREATE, 2, false);
}

/* voting.parse_task(payload) -> the stored forms that it would have */
static int parse_task(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    check_options(L, 2, timeout_only);
    return send_task(L, ROUTE_PARSE, 2, false);
}

/* voting.elect{peers, title, ...} -> task id */
static int elect(lua_State *L)
{
    static const char *const keys[] = {
        "peers",       "options", "metadata", "goal",        "properties",      "title",
        "description", "rule",    "check",    "tie_breaker", "post_award",      "creator",
        "quorum",      "seats",   "deadline", "timeout",     "idempotency_key", nullptr};
    static const int types[] = {LUA_TTABLE,  LUA_TTABLE,  LUA_TTABLE,  LUA_TTABLE,  LUA_TTABLE,
                                LUA_TSTRING, LUA_TSTRING, LUA_TSTRING, LUA_TSTRING, LUA_TSTRING,
                                LUA_TSTRING, LUA_TSTRING, LUA_TNUMBER, LUA_TNUMBER};
    luaL_checktype(L, 1, LUA_TTABLE);
    check_options(L, 1, keys);
    for (size_t i = 0; i < G_N_ELEMENTS(types); lua_pop(L, 1), i++)
        push_option(L, 1, keys[i], types[i]);
    luaL_argcheck(L, text_is_id(text_option(L, 1, "creator", agent_of(L)->id)), 1,
                  "creator is not an id");
    return send_task(L, ROUTE_CREATE, 1, true);
}

/* Taking part. Each yields. */

static void cancel_wait(void *wait)
{
    voting_wait_cancel(wait);
}

static int suspend(lua_State *L, struct wait *wait, struct voting_wait *operation,
                   const struct caucus_error *error, double timeout)
{
    if (!operation)
        wait_fail(wait, error);
    return wait_suspend(L, cancel_wait, operation, timeout);
}

/* voting.submit_vote(task_id, vote_data, {timeout}) -> the outcome, as on_vote gets it */
static int submit_vote(lua_State *L)
{
    const char *task_id = check_task_id(L);
    check_options(L, 3, timeout_only);
    double timeout = seconds_option(L, 3, "timeout", INFINITY);
    luaL_argcheck(L, g_strcmp0(remove_tag(L, 2), TAG_ABSTAIN) != 0, 2, "to abstain, send nothing");
    check_can_wait(L);

    struct caucus_error error;
    json_t *choice = json_take(L, 2);
    char *ballot = ballot_from_choice(choice, nullptr, &error);
    json_decref(choice);
    luaL_argcheck(L, ballot, 2, error.message);
    struct wait *wait = wait_begin(L);
    struct voting_wait *vote =
        voting_submit(agent_of(L), task_id, ballot, wait_answer, wait, &error);
    g_free(ballot);
    return suspend(L, wait, vote, &error, timeout);
}

/* voting.wait_for_result(task_id, {timeout}) -> the report */
static int wait_for_result(lua_State *L)
{
    const char *task_id = check_task_id(L);
    check_options(L, 2, timeout_only);
    double timeout = seconds_option(L, 2, "timeout", INFINITY);
    struct caucus_error error;
    struct wait *wait = wait_begin(L);
    return suspend(L, wait, voting_await_result(agent_of(L), task_id, wait_answer, wait, &error),
                   &error, timeout);
}

/* voting.watch(task_id) -> true once journalled, or false if on_result has had it already */
static int watch(lua_State *L)
{
    const char *task_id = check_task_id(L);
    struct caucus_error error;
    struct wait *wait = wait_begin(L);
    return suspend(L, wait, voting_watch(agent_of(L), task_id, wait_answer, wait, &error), &error,
                   INFINITY);
}

int open_voting(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"options", options},
        {"won", won},
        {"unchecked", unchecked},
        {"get_status", get_status},
        {"get_report", get_report},
        {"get_bundle", get_bundle},
        {"create_task", create_task},
        {"parse_task", parse_task},
        {"elect", elect},
        {"submit_vote", submit_vote},
        {"wait_for_result", wait_for_result},
        {"watch", watch},
        {nullptr, nullptr},
    };
    luaL_newlib(L, functions);
    add_tally(L);
    lua_pushstring(L, agent_of(L)->id);
    lua_setfield(L, -2, "subject_id");
    lua_pushnil(L);
    mark_with_tag(L, TAG_ABSTAIN);
    lua_setfield(L, -2, "ABSTAIN");
    return 1;
}
