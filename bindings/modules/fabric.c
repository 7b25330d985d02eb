/* The `caucus.fabric` module: finding agents, traces and references. */
#include "modules/fabric.h"

#include <string.h>

#include "core/bounds.h"
#include "fabric/discovery.h"
#include "fabric/reference.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/call.h"
#include "runtime/json_bridge.h"

/* The field `key` of the table at `index`, if it is a string. The table keeps it alive. */
static const char *text_field(lua_State *L, int index, const char *key, size_t *length)
{
    if (!lua_istable(L, index))
        return nullptr;
    index = lua_absindex(L, index);
    lua_pushstring(L, key);
    const char *text = lua_rawget(L, index) == LUA_TSTRING ? lua_tolstring(L, -1, length) : nullptr;
    lua_pop(L, 1);
    return text;
}

/* From the table on top of the stack. */
static void append_attachment(lua_State *L, GString *out)
{
    size_t name_length, length;
    const char *name = text_field(L, -1, "filename", &name_length);
    const char *content = text_field(L, -1, "content", &length);
    if (!name || !content)
        raise_error(L, "an attachment is a table with the strings filename and content");
    if (!g_utf8_validate_len(name, name_length, nullptr) || !is_attachment_name(name))
        raise_error(L, "an attachment's filename must be a name in UTF-8, with no folder");
    attachment_append(out, name, content, length);
}

/* Replaces the list on top of the stack with its JSON, or with nil if it is empty. */
static const char *encode_attachments(lua_State *L)
{
    lua_Integer count = (lua_Integer)lua_rawlen(L, -1);
    lua_pushnil(L);
    if (count == 0 && lua_next(L, -2))
        raise_error(L, "option 'attachments' must be a list");
    lua_pop(L, count > 0);
    GString *out = script_scratch(L);
    /* Past the limit no server would take it, so the rest need not be spelt out. */
    for (lua_Integer i = 1; i <= count && out->len <= MAX_JSON_BYTES; i++) {
        g_string_append_c(out, i == 1 ? '[' : ',');
        lua_rawgeti(L, -1, i);
        append_attachment(L, out);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return lua_pushstring(L, count > 0 ? g_string_append_c(out, ']')->str : nullptr);
}

struct content push_content(lua_State *L, int text, int options)
{
    luaL_checktype(L, text, LUA_TSTRING);
    struct content content = {.text = lua_pushstring(L, json_encode(L, text, MAX_JSON_BYTES)->str)};
    if (push_option(L, options, "attachments", LUA_TTABLE))
        content.attachments = encode_attachments(L);
    return content;
}

int push_verdict(lua_State *L, bool good, const struct caucus_error *error)
{
    if (!good)
        return push_failure(L, error);
    lua_pushboolean(L, true);
    return 1;
}

/* Discovery */

static void cancel_discovery(void *discovery)
{
    discovery_cancel(discovery);
}

static int discover(lua_State *L, const char *target, int options)
{
    check_options(L, options, (const char *const[]){"wait", nullptr});
    double seconds = seconds_option(L, options, "wait", DISCOVERY_SECONDS);
    check_can_wait(L);
    struct caucus_error error;
    struct fabric *fabric = fabric_of(agent_of(L)->worker, &error);
    if (!fabric)
        return push_failure(L, &error);
    struct discovery *discovery =
        discovery_start(fabric, target, seconds, wait_answer, wait_begin(L));
    return wait_suspend(L, cancel_discovery, discovery, INFINITY);
}

/* fabric.list([options]) -> agents | nil, message, code. Yields. */
static int list(lua_State *L)
{
    return discover(L, nullptr, 1);
}

/* fabric.find(address_or_kind, [options]) -> agent | nil, message, code. Yields. */
int fabric_find_agent(lua_State *L)
{
    return discover(L, check_text(L, 1), 2);
}

/* Traces */

struct trace *current_trace(lua_State *L)
{
    const struct call *call = script_of(L)->current;
    return call ? trace_of(call->request.scope) : nullptr;
}

const char **push_traced_headers(lua_State *L, const char **given)
{
    struct trace *trace = current_trace(L);
    size_t count = 0;
    for (; given[count]; count += 2)
        if (g_ascii_strcasecmp(given[count], THREAD_HEADER) == 0)
            trace = nullptr;
    if (!trace)
        return given;
    struct trace_headers own = trace_take_turn(trace);
    const char **all = lua_newuserdatauv(L, count * sizeof *all + sizeof own.pairs, 0);
    memcpy(all, given, count * sizeof *all);
    memcpy(all + count, own.pairs, sizeof own.pairs);
    return all;
}

const char *check_tool_call_id(lua_State *L, const char *text)
{
    if (text && !is_tool_call_id(text))
        raise_error(L, "a tool call's id must be 1 to 256 characters of UTF-8");
    return text;
}

static bool read_stored_trace(lua_State *L, int index, struct trace *trace)
{
    return trace_set_ids(trace, text_field(L, index, "thread_id", nullptr),
                         text_field(L, index, "root_id", nullptr));
}

static void push_pairs(lua_State *L, const char *const *pairs)
{
    lua_newtable(L);
    for (; *pairs; pairs += 2) {
        lua_pushstring(L, pairs[1]);
        lua_setfield(L, -2, pairs[0]);
    }
}

/* fabric.trace() -> {thread_id, root_id}, turns | nil */
static int get_trace(lua_State *L)
{
    const struct trace *trace = current_trace(L);
    if (!trace) {
        lua_pushnil(L);
        return 1;
    }
    push_pairs(L, (const char *const[]){"thread_id", trace->thread.text, "root_id",
                                        trace->root.text, nullptr});
    lua_pushinteger(L, trace->turns);
    return 2;
}

/* fabric.restore(trace, [turns]) -> whether it was well formed */
static int restore(lua_State *L)
{
    struct trace trace = {.turns = luaL_optinteger(L, 2, 0)};
    luaL_argcheck(L, trace.turns >= 0 && trace.turns <= G_MAXINT32, 2, "expected a count");
    check_not_loading(L);
    bool good = read_stored_trace(L, 1, &trace);
    if (good)
        trace_enter(&script_of(L)->current->request.scope, &trace);
    lua_pushboolean(L, good);
    return 1;
}

/* fabric.headers([trace]) -> headers for one call to a model */
static int headers(lua_State *L)
{
    struct trace stored = {}, *trace = &stored;
    if (lua_isnoneornil(L, 1))
        trace = current_trace(L);
    else if (!read_stored_trace(L, 1, &stored))
        trace = nullptr;
    push_pairs(L, trace_take_turn(trace).pairs);
    return 1;
}

/* fabric.run_id([tool_call_id]) -> id | nil */
static int run_id(lua_State *L)
{
    const char *call_id =
        lua_isnoneornil(L, 1) ? "prompt" : check_tool_call_id(L, check_text(L, 1));
    const struct trace *trace = current_trace(L);
    GString *id = script_scratch(L);
    if (trace)
        trace_append_run_id(id, trace, call_id);
    lua_pushstring(L, trace ? id->str : nullptr);
    return 1;
}

/* ScratchPad */

/* fabric.references(text) -> tokens */
static int references(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TSTRING);
    json_push_owned(L, references_find(lua_tostring(L, 1), lua_rawlen(L, 1)));
    return 1;
}

/* fabric.parse_reference(token) -> reference | nil, message, code */
static int parse_reference(lua_State *L)
{
    struct caucus_error error;
    json_t *reference = reference_parse(check_text(L, 1), &error);
    if (!reference)
        return push_failure(L, &error);
    json_push_owned(L, reference);
    return 1;
}

int open_fabric(lua_State *L)
{
    static const luaL_Reg functions[] = {{"list", list},
                                         {"find", fabric_find_agent},
                                         {"ask", fabric_ask},
                                         {"prompt", fabric_prompt},
                                         {"trace", get_trace},
                                         {"restore", restore},
                                         {"headers", headers},
                                         {"run_id", run_id},
                                         {"references", references},
                                         {"parse_reference", parse_reference},
                                         {nullptr, nullptr}};
    luaL_newlib(L, functions);
    return 1;
}
