/* The `caucus.http` module. */
#include "net/http.h"

#include <string.h>

#include "core/bounds.h"
#include "core/clock.h"
#include "modules/modules.h"
#include "modules/turnstile.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/text_list.h"
#include "runtime/wait.h"

#define RESPONSE_TYPE "caucus.http.response"
#define FORM_MEDIA_TYPE "application/x-www-form-urlencoded"

constexpr double DEFAULT_TIMEOUT = 30;

/* Every function first brings its arguments to these places. */
enum { URL = 1, OPTIONS, BODY };

/* `get` and its kin take neither of the first two. */
static const char *const option_keys[] = {"url",  "method", "headers", "query",        "body",
                                          "json", "form",   "timeout", "max_response", nullptr};
static const char *const *const shortcut_keys = option_keys + 2;

/* It lies on the stack of the waiting function, as does all that it points to. So a request that is
 * held back counts against the memory of its agent. */
struct exchange {
    struct http_request request;
    struct http_client *client;
    struct wait *wait;
    struct ticket ticket;
    struct http_transfer *transfer; /* nullptr until it starts */
};

struct answer {
    int status;
    GHashTable *headers; /* of GString, by lower-case name */
    GString *body;
};

/* Scripts have a client of their own, so that no vote ever queues behind their requests. */
static const struct part_type client_part = {http_part_new, http_part_free};
static const struct part_type turnstile_part = {turnstile_new, turnstile_free};

/* The response */

/* response:json() -> value | nil, message, code */
static int response_json(lua_State *L)
{
    luaL_argexpected(L, lua_istable(L, 1) && lua_getfield(L, 1, "body") == LUA_TSTRING, 1,
                     "response");
    return json_push_decoded(L, -1);
}

static int push_answer(lua_State *L, void *data)
{
    const struct answer *answer = data;
    luaL_checkstack(L, LUA_MINSTACK, nullptr);
    lua_createtable(L, 0, 4);
    luaL_setmetatable(L, RESPONSE_TYPE);
    lua_pushinteger(L, answer->status);
    lua_setfield(L, -2, "status");
    lua_pushboolean(L, answer->status / 100 == 2);
    lua_setfield(L, -2, "ok");
    lua_pushlstring(L, answer->body->str, answer->body->len);
    lua_setfield(L, -2, "body");

    lua_newtable(L);
    GHashTableIter headers;
    g_hash_table_iter_init(&headers, answer->headers);
    for (void *name, *value; g_hash_table_iter_next(&headers, &name, &value);) {
        lua_pushstring(L, ((GString *)value)->str);
        lua_setfield(L, -2, name);
    }
    lua_setfield(L, -2, "headers");
    return 1;
}

static void free_string(void *string)
{
    g_string_free(string, TRUE);
}

static void free_answer(void *data)
{
    struct answer *answer = data;
    g_hash_table_destroy(answer->headers);
    free_string(answer->body);
    g_free(answer);
}

/* A repeated header is one list, but a cookie can hold commas of its own. */
static void keep_header(void *headers, const char *name, const char *value)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    GString *earlier = g_hash_table_lookup(headers, key);
    if (earlier)
        g_string_append_printf(earlier, "%s%s", g_str_equal(key, "set-cookie") ? "\n" : ", ",
                               value);
    else
        g_hash_table_insert(headers, g_steal_pointer(&key), g_string_new(value));
}

static void on_response(void *context, const struct http_response *response)
{
    struct exchange *exchange = context;
    turnstile_leave(&exchange->ticket);
    if (response->error) {
        wait_fail(exchange->wait, response->error);
        return;
    }
    struct answer *answer = g_new(struct answer, 1);
    *answer = (struct answer){
        .status = response->status,
        .headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_string),
        .body = g_string_new_len(response->body, (gssize)response->body_length)};
    http_each_header(response, keep_header, answer->headers);
    wait_finish(exchange->wait, (struct outcome){push_answer, free_answer, answer});
}

/* The request */

static void append_encoded_pairs(GString *out, const char **pairs)
{
    for (const char **pair = pairs; *pair; pair += 2) {
        g_string_append(out, pair == pairs ? "" : "&");
        g_string_append_uri_escaped(out, pair[0], nullptr, FALSE);
        g_string_append_c(out, '=');
        g_string_append_uri_escaped(out, pair[1], nullptr, FALSE);
    }
}

static const char *push_url(lua_State *L)
{
    const char *url = check_text(L, URL);
    if (!push_option(L, OPTIONS, "query", LUA_TTABLE))
        return url;
    const char **query = to_text_pairs(L, "option 'query'");
    GString *out = script_scratch(L);
    g_string_append_len(out, url, (gssize)strcspn(url, "#")); /* a fragment is never sent */
    if (*query)
        g_string_append_c(out, strchr(out->str, '?') ? '&' : '?');
    append_encoded_pairs(out, query);
    return lua_pushstring(L, out->str);
}

/* Leaves the body, as text or nil, at BODY. Returns its media type if that is not JSON. */
static const char *settle_body(lua_State *L)
{
    int json = lua_gettop(L) + 1, body = json + 1, form = json + 2;
    push_option(L, OPTIONS, "json", LUA_TNONE);
    push_option(L, OPTIONS, "body", LUA_TSTRING);
    push_option(L, OPTIONS, "form", LUA_TTABLE);
    if (!lua_isnil(L, BODY) + !lua_isnil(L, json) + !lua_isnil(L, body) + !lua_isnil(L, form) > 1)
        raise_error(L, "a request has one body: give only one of body, json and form");

    if (lua_istable(L, form)) {
        const char **pairs = to_text_pairs(L, "option 'form'");
        GString *text = script_scratch(L);
        append_encoded_pairs(text, pairs);
        lua_pushstring(L, text->str);
        lua_replace(L, BODY);
        return FORM_MEDIA_TYPE;
    }
    if (lua_istable(L, BODY) || !lua_isnil(L, json)) {
        const GString *text = json_encode(L, lua_isnil(L, json) ? BODY : json, MAX_JSON_BYTES);
        lua_pushlstring(L, text->str, text->len);
        lua_replace(L, BODY);
        return nullptr;
    }
    if (lua_isnil(L, BODY))
        lua_copy(L, body, BODY);
    return lua_isnil(L, BODY) ? nullptr : "text/plain; charset=utf-8";
}

static const char **push_headers(lua_State *L, const char *media_type)
{
    if (!push_option(L, OPTIONS, "headers", LUA_TTABLE))
        lua_newtable(L);
    const char **given = to_text_pairs(L, "option 'headers'");
    size_t count = 0;
    for (; given[count]; count += 2)
        if (g_ascii_strcasecmp(given[count], "Content-Type") == 0)
            media_type = nullptr;
    if (!media_type)
        return given;
    const char **headers = lua_newuserdatauv(L, (count + 3) * sizeof *headers, 0);
    headers[0] = "Content-Type";
    headers[1] = media_type;
    memcpy(headers + 2, given, (count + 1) * sizeof *headers);
    return headers;
}

static void on_piece(void *exchange, int, const char *, size_t length)
{
    wait_hold(((struct exchange *)exchange)->wait, length);
}

static void start(struct ticket *ticket)
{
    struct exchange *exchange = OWNER(ticket, struct exchange, ticket);
    exchange->transfer = http_send(exchange->client, &exchange->request, on_response, exchange);
    http_observe(exchange->transfer, on_piece);
    wait_hold(exchange->wait, exchange->request.body_length); /* the client has a copy */
}

static void cancel(void *operation)
{
    struct exchange *exchange = operation;
    http_cancel(exchange->transfer);
    turnstile_leave(&exchange->ticket);
}

/* With no `method`, the body decides. Yields. */
static int send_request(lua_State *L, const char *method)
{
    luaL_checkstack(L, 2 * LUA_MINSTACK, nullptr);
    double timeout = seconds_option(L, OPTIONS, "timeout", DEFAULT_TIMEOUT);
    struct http_request request = {
        .timeout = fmin(timeout, 365 * DAY),
        .timeout_in_queue = true,
        .response_limit = bytes_option(L, OPTIONS, "max_response", MAX_RESPONSE_BYTES)};
    request.url = push_url(L);
    request.headers = push_headers(L, settle_body(L));
    request.body = lua_tolstring(L, BODY, &request.body_length);
    request.method = method || !request.body ? lua_pushstring(L, method) : "POST";

    struct agent *agent = agent_of(L);
    struct exchange *exchange = lua_newuserdatauv(L, sizeof *exchange, 0);
    struct wait *wait = wait_begin(L);
    *exchange = (struct exchange){.request = request,
                                  .client = worker_part(agent->worker, &client_part),
                                  .wait = wait,
                                  .ticket.start = start};
    turnstile_enter(agent_part(agent, &turnstile_part), &exchange->ticket);
    return wait_suspend(L, cancel, exchange, timeout);
}

/* http.request(options) -> response | nil, message, code. Yields. */
static int request(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    check_options(L, 1, option_keys);
    lua_settop(L, 1);
    if (!text_option(L, 1, "url", nullptr))
        raise_error(L, "option 'url' is required");
    push_option(L, 1, "url", LUA_TSTRING);
    lua_insert(L, URL);
    lua_settop(L, BODY);
    return send_request(L, text_option(L, OPTIONS, "method", nullptr));
}

/* http.get(url, [options]) and its kin. The method is the upvalue. Yields. */
static int without_body(lua_State *L)
{
    check_options(L, OPTIONS, shortcut_keys);
    lua_settop(L, OPTIONS);
    lua_pushnil(L);
    return send_request(L, lua_tostring(L, lua_upvalueindex(1)));
}

/* http.post(url, [body], [options]) and its kin. Yields. */
static int with_body(lua_State *L)
{
    luaL_argexpected(L, lua_isnoneornil(L, 2) || lua_istable(L, 2) || lua_type(L, 2) == LUA_TSTRING,
                     2, "string or table");
    check_options(L, 3, shortcut_keys);
    lua_settop(L, 3);
    lua_insert(L, OPTIONS);
    return send_request(L, lua_tostring(L, lua_upvalueindex(1)));
}

/* http.escape(text) -> text that is safe as one segment of a path */
static int escape(lua_State *L)
{
    const char *text = check_text(L, 1);
    luaL_argcheck(L, !g_str_equal(text, ".") && !g_str_equal(text, ".."), 1,
                  "no URL can hold \".\" or \"..\" as a segment");
    lua_pushstring(L, g_string_append_uri_escaped(script_scratch(L), text, nullptr, FALSE)->str);
    return 1;
}

int open_http(lua_State *L)
{
    static const struct {
        const char *name, *method;
        lua_CFunction function;
    } shortcuts[] = {
        {"get", "GET", without_body},       {"head", "HEAD", without_body},
        {"delete", "DELETE", without_body}, {"post", "POST", with_body},
        {"put", "PUT", with_body},          {"patch", "PATCH", with_body},
    };
    static const luaL_Reg functions[] = {
        {"request", request}, {"escape", escape}, {nullptr, nullptr}};
    static const luaL_Reg methods[] = {{"json", response_json}, {nullptr, nullptr}};
    push_metatable(L, RESPONSE_TYPE, methods);
    luaL_newlib(L, functions);
    for (size_t i = 0; i < G_N_ELEMENTS(shortcuts); i++) {
        lua_pushstring(L, shortcuts[i].method);
        lua_pushcclosure(L, shortcuts[i].function, 1);
        lua_setfield(L, -2, shortcuts[i].name);
    }
    return 1;
}
