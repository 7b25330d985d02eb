/* find, match, gmatch and gsub on our own matcher; and a rep that cannot spin. */
#include <string.h>

#include "runtime/arguments.h"
#include "runtime/guard.h"
#include "sandbox/libraries.h"
#include "sandbox/pattern.h"

enum { SUBJECT = 1, PATTERN, REPLACEMENT };
enum { FEW_ITEMS = 80 };

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.begin);
}

static struct span check_span(lua_State *L, int index)
{
    size_t length;
    const char *text = luaL_checklstring(L, index, &length);
    return (struct span){text, text + length};
}

/* The optional third argument. nullptr if it lies past the end. */
static const char *check_start(lua_State *L, struct span subject)
{
    lua_Integer position = luaL_optinteger(L, 3, 1), length = subject.end - subject.begin;
    if (position > length + 1)
        return nullptr;
    if (position < 0)
        return position < -length ? subject.begin : subject.end + position;
    return subject.begin + MAX(position - 1, 0);
}

/* A long pattern's items are pushed. */
static void prepare(lua_State *L, struct pattern *pattern, struct pattern_item few[FEW_ITEMS],
                    struct span subject, struct span text)
{
    size_t items = length_of(text) + 1;
    pattern->subject = subject;
    pattern->items = items <= FEW_ITEMS ? few : lua_newuserdatauv(L, items * sizeof *few, 0);
    pattern->anchored = *text.begin == '^';
    pattern->stop = &script_of(L)->guard.overrun;
    text.begin += pattern->anchored;
    pattern_compile(pattern, text);
}

static bool search(lua_State *L, struct pattern *pattern, const char *from, const char *last_end)
{
    enum search outcome = pattern_search(pattern, from, last_end);
    if (outcome == SEARCH_MALFORMED)
        raise_error(L, "%s", pattern->fault);
    if (outcome == SEARCH_TOO_COMPLEX)
        raise_error(L, "pattern too complex");
    if (outcome == SEARCH_STOPPED)
        guard_check(L);
    return outcome == SEARCH_FOUND;
}

/* The whole match serves as the first capture of a pattern that has none. */
static void push_capture(lua_State *L, const struct pattern *pattern, int index)
{
    if (index >= MAX(pattern->capture_count, 1))
        raise_error(L, "invalid capture index %%%d", index + 1);
    const struct span *span = pattern->capture_count ? &pattern->captures[index] : &pattern->match;
    enum capture_kind kind = pattern->capture_count ? pattern->capture_kinds[index] : CAPTURE_TEXT;
    switch (kind) {
    case CAPTURE_TEXT: lua_pushlstring(L, span->begin, length_of(*span)); break;
    case CAPTURE_POSITION: lua_pushinteger(L, span->begin - pattern->subject.begin + 1); break;
    case CAPTURE_UNFINISHED: raise_error(L, "unfinished capture");
    }
}

static int push_captures(lua_State *L, const struct pattern *pattern, int at_least)
{
    int count = MAX(pattern->capture_count, at_least);
    luaL_checkstack(L, count, "too many captures");
    for (int i = 0; i < count; i++)
        push_capture(L, pattern, i);
    return count;
}

static int push_miss(lua_State *L)
{
    luaL_pushfail(L);
    return 1;
}

static int push_bounds(lua_State *L, struct span subject, struct span found)
{
    lua_pushinteger(L, found.begin - subject.begin + 1);
    lua_pushinteger(L, found.end - subject.begin);
    return 2;
}

static bool is_plain(struct span text)
{
    /* strcspn also stops at a NUL, such as the one after every Lua string. */
    for (const char *at = text.begin; at < text.end; at++) {
        at += strcspn(at, "$%(*+-.?[^");
        if (*at)
            return false;
    }
    return true;
}

static int string_find(lua_State *L)
{
    struct span subject = check_span(L, SUBJECT), text = check_span(L, PATTERN);
    const char *from = check_start(L, subject);
    if (!from)
        return push_miss(L);
    if (lua_toboolean(L, 4) || is_plain(text)) { /* memmem takes linear time */
        const char *at = memmem(from, (size_t)(subject.end - from), text.begin, length_of(text));
        return at ? push_bounds(L, subject, (struct span){at, at + length_of(text)}) : push_miss(L);
    }
    struct pattern pattern;
    struct pattern_item few[FEW_ITEMS];
    prepare(L, &pattern, few, subject, text);
    if (!search(L, &pattern, from, nullptr))
        return push_miss(L);
    push_bounds(L, subject, pattern.match);
    return 2 + push_captures(L, &pattern, 0);
}

static int string_match(lua_State *L)
{
    struct span subject = check_span(L, SUBJECT), text = check_span(L, PATTERN);
    const char *from = check_start(L, subject);
    struct pattern pattern;
    struct pattern_item few[FEW_ITEMS];
    prepare(L, &pattern, few, subject, text);
    return from && search(L, &pattern, from, nullptr) ? push_captures(L, &pattern, 1)
                                                      : push_miss(L);
}

/* gmatch */

struct iteration {
    const char *from, *last_end;
    struct pattern pattern;
    struct pattern_item items[];
};

static int next_match(lua_State *L)
{
    struct iteration *iteration = lua_touserdata(L, lua_upvalueindex(2));
    if (!iteration->from || !search(L, &iteration->pattern, iteration->from, iteration->last_end))
        return 0;
    iteration->from = iteration->last_end = iteration->pattern.match.end;
    return push_captures(L, &iteration->pattern, 1);
}

static int string_gmatch(lua_State *L)
{
    struct span subject = check_span(L, SUBJECT), text = check_span(L, PATTERN);
    const char *from = check_start(L, subject);
    lua_pushvalue(L, SUBJECT);
    struct iteration *iteration = lua_newuserdatauv(
        L, sizeof *iteration + (length_of(text) + 1) * sizeof *iteration->items, 0);
    iteration->from = from;
    iteration->last_end = nullptr;
    iteration->pattern = (struct pattern){
        .subject = subject, .items = iteration->items, .stop = &script_of(L)->guard.overrun};
    pattern_compile(&iteration->pattern, text);
    lua_pushcclosure(L, next_match, 2);
    return 1;
}

/* gsub */

static void add_span(luaL_Buffer *out, struct span span)
{
    luaL_addlstring(out, span.begin, length_of(span));
}

static void add_template(lua_State *L, luaL_Buffer *out, const struct pattern *pattern)
{
    struct span rest = check_span(L, REPLACEMENT);
    for (const char *mark; (mark = memchr(rest.begin, '%', length_of(rest)));) {
        add_span(out, (struct span){rest.begin, mark});
        if (mark[1] == '%') {
            luaL_addchar(out, '%');
        } else if (mark[1] == '0') {
            add_span(out, pattern->match);
        } else if (g_ascii_isdigit(mark[1])) {
            push_capture(L, pattern, mark[1] - '1');
            luaL_addvalue(out);
        } else {
            raise_error(L, "invalid use of '%%' in replacement string");
        }
        rest.begin = mark + 2;
    }
    add_span(out, rest);
}

/* Returns false if the function or table chose to keep the match. */
static bool add_looked_up(lua_State *L, luaL_Buffer *out, const struct pattern *pattern)
{
    if (lua_istable(L, REPLACEMENT)) {
        push_capture(L, pattern, 0);
        lua_gettable(L, REPLACEMENT);
    } else {
        lua_pushvalue(L, REPLACEMENT);
        lua_call(L, push_captures(L, pattern, 1), 1);
    }
    if (!lua_toboolean(L, -1)) {
        lua_pop(L, 1);
        add_span(out, pattern->match);
        return false;
    }
    if (!lua_isstring(L, -1))
        raise_error(L, "invalid replacement value (a %s)", luaL_typename(L, -1));
    luaL_addvalue(out);
    return true;
}

static int string_gsub(lua_State *L)
{
    struct span subject = check_span(L, SUBJECT), text = check_span(L, PATTERN);
    lua_Integer most = luaL_optinteger(L, 4, LUA_MAXINTEGER), count = 0;
    bool by_template = lua_isstring(L, REPLACEMENT), changed = false;
    luaL_argexpected(L,
                     by_template || lua_istable(L, REPLACEMENT) || lua_isfunction(L, REPLACEMENT),
                     REPLACEMENT, "string/function/table");
    struct pattern pattern;
    struct pattern_item few[FEW_ITEMS];
    prepare(L, &pattern, few, subject, text);
    if (pattern.anchored)
        most = MIN(most, 1);

    luaL_Buffer out;
    luaL_buffinit(L, &out);
    const char *from = subject.begin;
    for (; count < most && search(L, &pattern, from, count ? from : nullptr); count++) {
        add_span(&out, (struct span){from, pattern.match.begin});
        if (by_template)
            add_template(L, &out, &pattern);
        changed |= by_template || add_looked_up(L, &out, &pattern);
        from = pattern.match.end;
    }
    if (changed) {
        add_span(&out, (struct span){from, subject.end});
        luaL_pushresult(&out);
    } else {
        lua_pushvalue(L, SUBJECT);
    }
    lua_pushinteger(L, count);
    return 2;
}

/* The memory limit bounds any repetition but that of nothing. */
static int string_rep(lua_State *L)
{
    size_t length, separator_length;
    luaL_checklstring(L, 1, &length);
    luaL_checkinteger(L, 2);
    luaL_optlstring(L, 3, "", &separator_length);
    if (length + separator_length > 0)
        return continue_as_stock(L);
    lua_pushliteral(L, "");
    return 1;
}

void guard_string_library(lua_State *L)
{
    static const luaL_Reg functions[] = {{"find", string_find},
                                         {"match", string_match},
                                         {"gmatch", string_gmatch},
                                         {"gsub", string_gsub},
                                         {nullptr, nullptr}};
    luaL_setfuncs(L, functions, 0);
    wrap_function(L, "rep", string_rep);
}
