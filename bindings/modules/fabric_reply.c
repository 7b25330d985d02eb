/* The two arguments of on_prompt. A reply holds an id, so one that outlives its stream is harmless.
 */
#include "core/error.h"
#include "fabric/reply.h"
#include "modules/fabric.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

#define REPLY_TYPE "caucus.fabric.reply"

constexpr double ANSWER_SECONDS = 60;

static struct reply *find_reply(lua_State *L, struct caucus_error *error)
{
    return reply_find(agent_of(L), *(size_t *)luaL_checkudata(L, 1, REPLY_TYPE), error);
}

/* reply:send(text, [options]) -> true | nil, message, code */
static int send_text(lua_State *L)
{
    struct caucus_error error;
    struct reply *reply = find_reply(L, &error);
    check_options(L, 3, (const char *const[]){"attachments", nullptr});
    struct content content = push_content(L, 2, 3);
    return push_verdict(L, reply && reply_send(reply, content, &error), &error);
}

/* The attachments of an envelope, which may have none. */
static void push_attachments(lua_State *L, const json_t *envelope)
{
    json_t *attachments = json_object_get(envelope, "attachments");
    if (attachments) {
        json_push(L, attachments);
    } else {
        lua_newtable(L);
        json_mark_array(L);
    }
}

static int push_answer(lua_State *L, void *envelope)
{
    json_push(L, json_object_get(envelope, "prompt"));
    push_attachments(L, envelope);
    return 2;
}

static void release_answer(void *envelope)
{
    json_decref(envelope);
}

static void on_answer(void *wait, json_t *envelope, const struct caucus_error *error)
{
    if (error)
        wait_fail(wait, error);
    else
        wait_finish(wait, (struct outcome){push_answer, release_answer, json_incref(envelope)});
}

static void cancel_question(void *question)
{
    question_cancel(question);
}

/* reply:ask(question, [options]) -> answer, attachments | nil, message, code. Yields. */
static int ask_caller(lua_State *L)
{
    struct caucus_error error;
    struct reply *reply = find_reply(L, &error);
    check_options(L, 3, (const char *const[]){"attachments", "timeout", nullptr});
    double timeout = seconds_option(L, 3, "timeout", ANSWER_SECONDS);
    struct content content = push_content(L, 2, 3);
    struct wait *wait = wait_begin(L);
    struct question *question =
        reply ? reply_ask(reply, content, on_answer, wait, &error) : nullptr;
    if (!question)
        wait_fail(wait, &error);
    return wait_suspend(L, cancel_question, question, timeout);
}

static bool is_error_status(lua_Integer status)
{
    static const enum reply_status allowed[] = {
        REPLY_BAD_REQUEST, REPLY_UNAUTHORIZED, REPLY_FORBIDDEN, REPLY_NOT_FOUND,
        REPLY_CONFLICT,    REPLY_BUSY,         REPLY_FAILED};
    for (size_t i = 0; i < G_N_ELEMENTS(allowed); i++)
        if (status == allowed[i])
            return true;
    return false;
}

/* reply:fail(status, message). It returns nothing, so that a handler can return its result. */
static int fail_stream(lua_State *L)
{
    struct reply *reply = find_reply(L, nullptr);
    lua_Integer status = luaL_checkinteger(L, 2);
    luaL_argcheck(L, is_error_status(status), 2, "expected 400, 401, 403, 404, 409, 429 or 500");
    const char *message = check_text(L, 3);
    if (reply)
        reply_close(reply, (enum reply_status)status, message);
    return 0;
}

/* reply:served_by(harness, thread_id) -> true | nil, message, code */
static int served_by(lua_State *L)
{
    struct caucus_error error;
    struct reply *reply = find_reply(L, &error);
    struct harness harness = {harness_names[luaL_checkoption(L, 2, nullptr, harness_names)],
                              check_text(L, 3)};
    if (!is_harness_thread_id(harness.thread_id))
        fail(&error, CAUCUS_INVALID, "the id must be 1 to 256 characters, with no spaces");
    else if (reply)
        return push_verdict(L, reply_bind(reply, harness, &error), &error);
    return push_failure(L, &error);
}

static void push_prompt(lua_State *L, const struct reply *reply)
{
    lua_createtable(L, 0, 3);
    json_push(L, json_object_get(reply->envelope, "prompt"));
    lua_setfield(L, -2, "text");
    push_attachments(L, reply->envelope);
    lua_setfield(L, -2, "attachments");
    if (reply->sender) {
        json_push(L, reply->sender);
    } else {
        lua_createtable(L, 0, 1);
        lua_pushliteral(L, "absent");
        lua_setfield(L, -2, "trust");
    }
    lua_setfield(L, -2, "sender");
}

int push_prompt_arguments(lua_State *L, void *context)
{
    static const luaL_Reg methods[] = {{"send", send_text},
                                       {"ask", ask_caller},
                                       {"fail", fail_stream},
                                       {"served_by", served_by},
                                       {nullptr, nullptr}};
    struct reply *reply = context;
    push_prompt(L, reply);
    reply_mark_read(reply);
    *(size_t *)new_object(L, sizeof reply->id, REPLY_TYPE, methods) = reply->id;
    return 2;
}
