/* fabric.prompt, the stream that it returns, and fabric.ask on top of both. */
#include "fabric/consultation.h"
#include "modules/fabric.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

#define STREAM_TYPE "caucus.fabric.stream"

/* `prompt` does not take the first. */
static const char *const option_keys[] = {"on_question", "attachments",  "timeout",
                                          "silence",     "tool_call_id", nullptr};

/* The stack of `prompt` and `ask`. The agent, once found, gives its place to the stream. */
enum { TARGET = 1, TEXT, OPTIONS, TEXT_JSON, ATTACHMENTS_JSON, AGENT, STREAM = AGENT, CHUNK };

struct stream {
    struct consultation *consultation;
    struct wait *wait; /* of the call that is in `next`, if there is one */
    bool questions_only;
};

/* A trusted script's finalizer can still hold a stream that has been collected. */
static struct stream *check_stream(lua_State *L)
{
    struct stream *stream = luaL_checkudata(L, 1, STREAM_TYPE);
    luaL_argexpected(L, stream->consultation, 1, "live stream");
    return stream;
}

static json_t *take_chunk(struct stream *stream)
{
    json_t *chunk;
    while ((chunk = consultation_take(stream->consultation)) && stream->questions_only &&
           !json_object_get(chunk, "reply_subject"))
        json_decref(chunk);
    return chunk;
}

static void on_progress(void *context)
{
    struct stream *stream = context;
    if (!stream->wait)
        return;
    json_auto_t *chunk = take_chunk(stream);
    const struct caucus_error *outcome = consultation_outcome(stream->consultation);
    if (chunk)
        wait_succeed(g_steal_pointer(&stream->wait), chunk);
    else if (outcome && outcome->code != CAUCUS_OK)
        wait_fail(g_steal_pointer(&stream->wait), outcome);
    else if (outcome)
        wait_succeed(g_steal_pointer(&stream->wait), nullptr);
}

static void forget_wait(void *stream)
{
    ((struct stream *)stream)->wait = nullptr;
}

/* stream:next() -> chunk | nil at the end | nil, message, code. Yields. */
static int stream_next(lua_State *L)
{
    struct stream *stream = check_stream(L);
    if (stream->wait)
        raise_error(L, "another call is waiting on this stream");
    stream->wait = wait_begin(L);
    on_progress(stream);
    return wait_suspend(L, forget_wait, stream, INFINITY);
}

/* stream:answer(question, [text], [options]) -> true | nil, message, code */
static int stream_answer(lua_State *L)
{
    const struct stream *stream = check_stream(L);
    check_options(L, 4, (const char *const[]){"attachments", nullptr});
    luaL_argexpected(L, lua_istable(L, 2) && lua_getfield(L, 2, "reply_subject") == LUA_TSTRING, 2,
                     "question");
    const char *subject = lua_tostring(L, -1);
    struct content content = lua_isnil(L, 3) ? (struct content){} : push_content(L, 3, 4);
    struct caucus_error error;
    return push_verdict(L, consultation_answer(stream->consultation, subject, content, &error),
                        &error);
}

/* stream:result() -> what has arrived so far */
static int stream_result(lua_State *L)
{
    const struct stream *stream = check_stream(L);
    json_push_owned(L, consultation_reply(stream->consultation));
    return 1;
}

/* stream:close() */
static int stream_close(lua_State *L)
{
    const struct stream *stream = check_stream(L);
    consultation_cancel(stream->consultation);
    return 0;
}

static int stream_collect(lua_State *L)
{
    struct stream *stream = lua_touserdata(L, 1);
    consultation_free(g_steal_pointer(&stream->consultation));
    return 0;
}

/* Starting */

/* The stack holds all that it points to. */
static struct consultation_request read_request(lua_State *L)
{
    return (struct consultation_request){
        .content = {lua_tostring(L, TEXT_JSON), lua_tostring(L, ATTACHMENTS_JSON)},
        .parent = current_trace(L),
        .tool_call_id = check_tool_call_id(L, text_option(L, OPTIONS, "tool_call_id", nullptr)),
        .timeout = seconds_option(L, OPTIONS, "timeout", REPLY_SECONDS),
        .silence = seconds_option(L, OPTIONS, "silence", SILENCE_SECONDS),
        .progress = on_progress};
}

/* From AGENT up are the results of `find`. Leaves the stream there, or nil, message, code. */
static int open_stream(lua_State *L, int, lua_KContext)
{
    static const luaL_Reg methods[] = {{"next", stream_next},     {"answer", stream_answer},
                                       {"result", stream_result}, {"close", stream_close},
                                       {"__close", stream_close}, {"__gc", stream_collect},
                                       {nullptr, nullptr}};
    if (lua_isnil(L, AGENT))
        return 3;
    struct caucus_error error;
    struct fabric *fabric = fabric_of(agent_of(L)->worker, &error);
    if (!fabric)
        return push_failure(L, &error);
    struct stream *stream = new_object(L, sizeof *stream, STREAM_TYPE, methods);
    struct consultation_request request = read_request(L);
    json_t *agent = json_take(L, AGENT);
    request.agent = agent;
    request.context = stream;
    stream->consultation = consultation_start(fabric, &request, &error);
    json_decref(agent);
    if (!stream->consultation)
        return push_failure(L, &error);
    lua_replace(L, STREAM);
    lua_settop(L, STREAM);
    return 1;
}

/* Checks the arguments and finds the agent; `found` goes on from there. */
static int begin(lua_State *L, const char *const *keys, lua_KFunction found)
{
    check_options(L, OPTIONS, keys);
    lua_settop(L, OPTIONS);
    luaL_argexpected(L, lua_istable(L, TARGET) || lua_type(L, TARGET) == LUA_TSTRING, TARGET,
                     "agent, address or kind");
    push_content(L, TEXT, OPTIONS);
    luaL_argcheck(L, lua_rawlen(L, TEXT) > 0, TEXT, "a prompt cannot be empty");
    (void)read_request(L); /* so that a mistake raises before the search, not after it */
    push_option(L, OPTIONS, "on_question", LUA_TFUNCTION);
    lua_pop(L, 1);
    check_can_wait(L);
    if (lua_istable(L, TARGET)) {
        lua_pushvalue(L, TARGET);
    } else {
        lua_pushcfunction(L, fabric_find_agent);
        lua_pushvalue(L, TARGET);
        lua_callk(L, 1, 3, 0, found);
    }
    return found(L, LUA_OK, 0);
}

/* fabric.prompt(agent, text, [options]) -> stream | nil, message, code. Yields. */
int fabric_prompt(lua_State *L)
{
    return begin(L, option_keys + 1, open_stream);
}

/* The whole reply */

enum step { STEP_LISTEN, STEP_PONDER, STEP_ANSWER };

/* From CHUNK up are the last results of `next`. */
static int conclude(lua_State *L)
{
    struct stream *stream = lua_touserdata(L, STREAM);
    bool failed = !lua_isnil(L, CHUNK + 1);
    json_push_owned(L, consultation_reply(stream->consultation));
    consultation_free(
        g_steal_pointer(&stream->consultation)); /* the collector cannot see its size */
    return failed ? 4 : 1;
}

/* Above CHUNK is the answer. False, leaving a failure from CHUNK up, if it cannot be sent. */
static bool send_answer(lua_State *L)
{
    if (!lua_isnil(L, -1) && lua_type(L, -1) != LUA_TSTRING)
        raise_error(L, "on_question must return a string or nothing, not a %s",
                    luaL_typename(L, -1));
    lua_pushcfunction(L, stream_answer);
    lua_pushvalue(L, STREAM);
    lua_rotate(L, CHUNK, 2);
    lua_call(L, 3, 3);
    return !lua_isnil(L, CHUNK);
}

static int converse(lua_State *L, int, lua_KContext step)
{
    for (;; step = STEP_LISTEN) {
        if (step == STEP_LISTEN) {
            lua_settop(L, STREAM);
            lua_pushcfunction(L, stream_next);
            lua_pushvalue(L, STREAM);
            lua_callk(L, 1, 3, STEP_PONDER, converse);
        }
        if (step != STEP_ANSWER) {
            if (lua_isnil(L, CHUNK))
                return conclude(L);
            lua_settop(L, CHUNK);
            if (push_option(L, OPTIONS, "on_question", LUA_TFUNCTION)) {
                lua_getfield(L, CHUNK, "text");
                lua_getfield(L, CHUNK, "attachments");
                lua_callk(L, 2, 1, STEP_ANSWER, converse);
            }
        }
        if (!send_answer(L))
            return conclude(L);
    }
}

static int ask_found(lua_State *L, int status, lua_KContext context)
{
    int results = open_stream(L, status, context);
    if (results > 1)
        return results;
    ((struct stream *)lua_touserdata(L, STREAM))->questions_only = true;
    return converse(L, LUA_OK, STEP_LISTEN);
}

/* fabric.ask(agent, text, [options]) -> result | nil, message, code, result so far. Yields. */
int fabric_ask(lua_State *L)
{
    return begin(L, option_keys, ask_found);
}
