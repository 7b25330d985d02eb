#include "testing/stubs.h"

#include <string.h>

#include "core/json.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/text_list.h"

enum { AGENT = 1 };

/* The tables in the agent's user value. A piece is a pattern's text between wildcards. Each stub is
 * filed under one of its own, so a request is put only to those whose piece it holds. */
enum list {
    STUBS = 1,     /* pattern, reply, pattern, reply, ... */
    BY_PIECE,      /* from a piece to a list of its patterns' places in STUBS */
    PIECE_LENGTHS, /* as keys */
    REQUESTS,
};

static const char *const reply_keys[] = {"status", "headers",     "body", "json",
                                         "delay",  "unreachable", nullptr};

void stubs_init(lua_State *L)
{
    lua_newtable(L);
    for (enum list list = STUBS; list <= REQUESTS; list++) {
        lua_newtable(L);
        lua_rawseti(L, -2, list);
    }
    lua_setiuservalue(L, -2, 1);
}

/* Returns its index. */
static int push_list(lua_State *L, enum list list)
{
    lua_getiuservalue(L, AGENT, 1);
    lua_rawgeti(L, -1, list);
    lua_remove(L, -2);
    return lua_gettop(L);
}

static void append_copy(lua_State *L, int list, int value)
{
    lua_pushvalue(L, value);
    lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

/* Pushes the piece's list, or nil. Returns its length. */
static lua_Integer push_filed(lua_State *L, int by_piece, const char *piece, size_t length)
{
    lua_pushlstring(L, piece, length);
    lua_rawget(L, by_piece);
    return (lua_Integer)lua_rawlen(L, -1);
}

/* The piece with the fewest stubs so far; an empty one only if there is no other. */
static void push_rarest_piece(lua_State *L, int by_piece, const char *pattern)
{
    lua_Integer fewest = LUA_MAXINTEGER;
    lua_pushliteral(L, "");
    for (size_t length; *(pattern += strspn(pattern, "*?")); pattern += length) {
        length = strcspn(pattern, "*?");
        lua_Integer count = push_filed(L, by_piece, pattern, length);
        lua_pop(L, 1);
        if (count < fewest) {
            fewest = count;
            lua_pushlstring(L, pattern, length);
            lua_replace(L, -2);
        }
    }
}

static void file_stub(lua_State *L, const char *pattern, lua_Integer place)
{
    int lengths = push_list(L, PIECE_LENGTHS), by_piece = push_list(L, BY_PIECE);
    push_rarest_piece(L, by_piece, pattern);
    lua_pushboolean(L, true);
    lua_rawseti(L, lengths, (lua_Integer)lua_rawlen(L, -2));
    luaL_getsubtable(L, by_piece, lua_tostring(L, -1));
    lua_pushinteger(L, place);
    append_copy(L, lua_gettop(L) - 1, -1);
}

void stubs_add(lua_State *L)
{
    const char *pattern = check_text(L, 2);
    luaL_argexpected(L, lua_istable(L, 3) || lua_isfunction(L, 3), 3, "table or function");
    if (lua_istable(L, 3))
        check_options(L, 3, reply_keys);
    int stubs = push_list(L, STUBS);
    append_copy(L, stubs, 2);
    append_copy(L, stubs, 3);
    file_stub(L, pattern, (lua_Integer)lua_rawlen(L, stubs) - 1);
    lua_settop(L, stubs);
}

/* Requests */

static bool matches(const char *pattern, const char *method, const char *url)
{
    g_autofree char *line = g_strconcat(method, " ", url, nullptr);
    return g_pattern_match_simple(pattern, line) || g_pattern_match_simple(pattern, url);
}

void stubs_push_requests(lua_State *L, const char *pattern)
{
    int all = push_list(L, REQUESTS), chosen = all + 1, request = all + 2;
    lua_newtable(L);
    for (lua_Integer i = 1; lua_rawgeti(L, all, i) != LUA_TNIL; lua_settop(L, chosen), i++)
        if (!pattern || matches(pattern, text_option(L, request, "method", ""),
                                text_option(L, request, "url", "")))
            append_copy(L, chosen, request);
    lua_settop(L, chosen);
}

/* In a packet, "Name;" is an empty header, and "Name:" one that is not to be sent. */
static void push_headers(lua_State *L, const char *lines, GString *scratch)
{
    lua_newtable(L);
    for (const char *line = lines; *line; line += strlen(line) + 1) {
        const char *end = line + strcspn(line, ":;");
        if (strcmp(end, ":") == 0)
            continue;
        g_string_append_len(g_string_truncate(scratch, 0), line, end - line);
        lua_pushstring(L, end + (*end == ':' ? 2 : 1));
        lua_setfield(L, -2, g_string_ascii_down(scratch)->str);
    }
}

static void push_request(lua_State *L, struct rig *rig, const struct http_packet *packet)
{
    lua_newtable(L);
    lua_pushstring(L, packet->method);
    lua_setfield(L, -2, "method");
    lua_pushstring(L, packet->url);
    lua_setfield(L, -2, "url");
    push_headers(L, packet->headers, rig->scratch);
    lua_setfield(L, -2, "headers");
    if (!packet->body)
        return;
    lua_pushlstring(L, packet->body, packet->body_length);
    lua_setfield(L, -2, "body");
    json_t *value = json_parse(packet->body, packet->body_length, nullptr);
    if (value) {
        json_push_owned(L, value);
        lua_setfield(L, -2, "json");
    }
}

/* Replies */

/* Pops a list of `count` places. Returns the last that matches, if it is after `best`. */
static lua_Integer later_match(lua_State *L, int stubs, lua_Integer count,
                               const struct http_packet *packet, lua_Integer best)
{
    int places = lua_gettop(L);
    for (lua_Integer i = count; i > 0; lua_settop(L, places), i--) {
        lua_rawgeti(L, places, i);
        lua_Integer place = lua_tointeger(L, -1);
        if (place <= best)
            break;
        lua_rawgeti(L, stubs, place);
        if (matches(lua_tostring(L, -1), packet->method, packet->url))
            best = place;
    }
    lua_settop(L, places - 1);
    return best;
}

/* The latest stub wins, so that a test can override its before_each. */
static bool push_stub(lua_State *L, const struct http_packet *packet)
{
    const char *line = lua_pushfstring(L, "%s %s", packet->method, packet->url);
    size_t end = strlen(line);
    int stubs = push_list(L, STUBS), by_piece = push_list(L, BY_PIECE);
    int lengths = push_list(L, PIECE_LENGTHS);
    lua_Integer best = 0;
    for (lua_pushnil(L); lua_next(L, lengths); lua_pop(L, 1)) {
        size_t length = (size_t)lua_tointeger(L, -2);
        for (size_t at = 0; at + length <= end; at++)
            best = later_match(L, stubs, push_filed(L, by_piece, line + at, length), packet, best);
    }
    return best > 0 && lua_rawgeti(L, stubs, best + 1) != LUA_TNIL;
}

/* Replaces the function on top of the stack with its result. */
static void call_stub(lua_State *L, struct rig *rig, int request)
{
    lua_pushvalue(L, request);
    rig->in_stub = true;
    int status = lua_pcall(L, 1, 1, 0);
    rig->in_stub = false;
    if (status != LUA_OK)
        lua_error(L);
    if (!lua_istable(L, -1))
        raise_error(L, "a stub's function must return a table, not a %s", luaL_typename(L, -1));
}

static struct stubbed_reply read_reply(lua_State *L, struct rig *rig, int index)
{
    static const char *const json_headers[] = {"Content-Type", "application/json", nullptr};
    check_options(L, index, reply_keys);
    struct stubbed_reply reply = {.delay = seconds_option(L, index, "delay", 0),
                                  .unreachable = switch_option(L, index, "unreachable"),
                                  .status = 200,
                                  .body = ""};
    if (push_option(L, index, "status", LUA_TNUMBER))
        reply.status = (int)lua_tointeger(L, -1);
    if (push_option(L, index, "headers", LUA_TTABLE))
        reply.headers = to_text_pairs(L, "a stub's headers");
    bool has_body = push_option(L, index, "body", LUA_TSTRING);
    if (has_body)
        reply.body = lua_tolstring(L, -1, &reply.body_length);
    if (!push_option(L, index, "json", LUA_TNONE))
        return reply;
    if (has_body)
        raise_error(L, "a reply has one body: give only one of body and json");
    const GString *text = json_encode_foreign(L, -1, rig->scratch);
    reply.body = text->str;
    reply.body_length = text->len;
    reply.headers = reply.headers ? reply.headers : json_headers;
    return reply;
}

void stubs_answer(lua_State *L, struct rig *rig, struct exchange *exchange)
{
    const struct http_packet *packet = exchange_request(exchange);
    luaL_checkstack(L, 2 * LUA_MINSTACK, nullptr);
    int requests = push_list(L, REQUESTS), request = requests + 1;
    push_request(L, rig, packet);
    append_copy(L, requests, request);

    if (!push_stub(L, packet)) {
        exchange_answer(exchange, &(struct stubbed_reply){.unreachable = true});
        raise_error(L, "no stub matches the request %s %s", packet->method, packet->url);
    }
    if (lua_isfunction(L, -1))
        call_stub(L, rig, request);
    struct stubbed_reply reply = read_reply(L, rig, lua_gettop(L));
    exchange_answer(exchange, &reply);
    lua_settop(L, requests - 1);
}
