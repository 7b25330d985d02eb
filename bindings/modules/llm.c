/* What scripts/library/llm.lua stands on: one completion, and its text as it comes. */
#include "core/bounds.h"
#include "llm/completion.h"
#include "modules/fabric.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/text_list.h"
#include "runtime/wait.h"

#define EXCHANGE_TYPE "caucus.llm.exchange"

enum { DEFAULT_SECONDS = 120, DEFAULT_RETRIES = 3, MOST_RETRIES = 100 };

struct exchange {
    struct completion *completion; /* nullptr once closed */
    struct wait *wait;             /* of `next` */
    struct hold hold;              /* not the wait's, since on_text runs between waits */
    struct caucus_error why_closed;
};

/* Pushes new text, or the end; or nothing, if there is neither yet. */
static int push_news(lua_State *L, void *data)
{
    const struct exchange *exchange = data;
    struct completion *completion = exchange->completion;
    if (!completion)
        return push_failure(L, &exchange->why_closed);
    size_t length;
    const char *text = completion_take_text(completion, &length);
    if (text)
        lua_pushlstring(L, text, length);
    else if (completion_reply(completion))
        json_push(L, completion_reply(completion));
    else
        return completion_error(completion) ? push_failure(L, completion_error(completion)) : 0;
    return 1;
}

/* Text may be withdrawn, by a retry, before the script has its turn. */
static int push_news_or_no_text(lua_State *L, void *exchange)
{
    int count = push_news(L, exchange);
    if (count == 0)
        lua_pushliteral(L, "");
    return MAX(count, 1);
}

static void on_progress(void *context)
{
    struct exchange *exchange = context;
    if (exchange->wait)
        wait_finish(g_steal_pointer(&exchange->wait),
                    (struct outcome){.push = push_news_or_no_text, .data = exchange});
}

static void stop_waiting(void *exchange)
{
    ((struct exchange *)exchange)->wait = nullptr;
}

/* exchange:next() -> text | the reply | nil, message, code. Yields. */
static int next(lua_State *L)
{
    struct exchange *exchange = luaL_checkudata(L, 1, EXCHANGE_TYPE);
    int count = push_news(L, exchange);
    if (count > 0)
        return count;
    exchange->wait = wait_begin(L);
    return wait_suspend(L, stop_waiting, exchange, INFINITY);
}

static void release(struct exchange *exchange)
{
    g_clear_pointer(&exchange->completion, completion_free);
    hold_release(&exchange->hold);
}

static int close_exchange(lua_State *L)
{
    release(lua_touserdata(L, 1));
    return 0;
}

static void on_resized(void *exchange, size_t bytes)
{
    hold_resize(&((struct exchange *)exchange)->hold, bytes);
}

static void on_overflow(struct hold *hold, const struct caucus_error *error)
{
    struct exchange *exchange = OWNER(hold, struct exchange, hold);
    exchange->why_closed = *error;
    release(exchange);
    on_progress(exchange);
}

/* start(body, options) -> exchange | nil, message, code */
static int start(lua_State *L)
{
    enum { BODY = 1, OPTIONS };
    static const luaL_Reg methods[] = {
        {"next", next}, {"__close", close_exchange}, {"__gc", close_exchange}, {nullptr, nullptr}};
    check_can_wait(L);
    struct completion_request request = {
        .base_url = text_option(L, OPTIONS, "base_url", nullptr),
        .key = text_option(L, OPTIONS, "api_key", nullptr),
        .streamed = push_option(L, OPTIONS, "on_text", LUA_TFUNCTION),
        .timeout = seconds_option(L, OPTIONS, "timeout", DEFAULT_SECONDS),
        .retries = count_option(L, OPTIONS, "retries", DEFAULT_RETRIES, 0, MOST_RETRIES),
        .room = script_of(L)->guard.allowed,
        .resized = on_resized,
    };
    if (!push_option(L, OPTIONS, "headers", LUA_TTABLE))
        lua_newtable(L);
    request.headers = push_traced_headers(L, to_text_pairs(L, "option 'headers'"));
    struct exchange *exchange = new_object(L, sizeof *exchange, EXCHANGE_TYPE, methods);
    exchange->hold = (struct hold){.script = script_of(L), .overflow = on_overflow};
    request.body = json_encode(L, BODY, MAX_JSON_BYTES)->str;

    struct caucus_error error;
    exchange->completion =
        completion_start(agent_of(L)->worker, &request, on_progress, exchange, &error);
    return exchange->completion ? 1 : push_failure(L, &error);
}

/* default_model() -> name | nil */
static int default_model(lua_State *L)
{
    lua_pushstring(L, agent_of(L)->worker->config->model);
    return 1;
}

int open_llm(lua_State *L)
{
    static const luaL_Reg natives[] = {
        {"start", start}, {"default_model", default_model}, {nullptr, nullptr}};
    return open_library(L, "library/llm.lua", natives);
}
