/* The bridge from Lua to JSON. It reads tables raw, so no script code runs meanwhile. */
#include "runtime/json_bridge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/bounds.h"
#include "core/json.h"
#include "runtime/arguments.h"
#include "runtime/guard.h"

enum { FEW_KEYS = 16, PLACE_STEPS = 8 };

/* A string that its table keeps alive. */
struct key {
    const char *text;
    size_t length;
};

/* The way from the root to a value, for messages. */
struct place {
    const struct place *parent;
    const char *key; /* nullptr in an array */
    lua_Integer index;
    const void *table; /* which holds the value */
    int depth;
};

struct encoder {
    lua_State *L;
    GString *out;
    size_t limit;
    bool guarded; /* `L` is a script's */
};

static void push_place(lua_State *L, const struct place *place, int steps)
{
    if (!place || steps == 0) {
        lua_pushstring(L, place ? "value..." : "value");
        return;
    }
    push_place(L, place->parent, steps - 1);
    if (place->key)
        lua_pushfstring(L, ".%s", place->key);
    else
        lua_pushfstring(L, "[%I]", place->index);
    lua_concat(L, 2);
}

[[noreturn]] static void refuse(lua_State *L, const struct place *place, const char *reason)
{
    push_place(L, place, PLACE_STEPS);
    raise_error(L, "cannot be JSON: %s %s", lua_tostring(L, -1), reason);
}

static void check_room(const struct encoder *encoder, size_t more)
{
    if (encoder->out->len + more > encoder->limit)
        raise_error(encoder->L, "cannot be JSON: it is larger than %d MiB",
                    (int)(encoder->limit / MEBIBYTE));
}

/* GLib's test stops at a NUL, which JSON can hold. */
static bool is_utf8(const char *text, size_t length)
{
    const char *end = text + length, *stop;
    while (!g_utf8_validate_len(text, (size_t)(end - text), &stop)) {
        if (*stop != '\0')
            return false;
        text = stop + 1;
    }
    return true;
}

static void write_string(struct encoder *encoder, struct key string, const struct place *place)
{
    check_room(encoder, string.length);
    if (!is_utf8(string.text, string.length))
        refuse(encoder->L, place, "is not UTF-8");
    json_write_string(encoder->out, string.text, string.length);
}

static void write_value(struct encoder *encoder, const struct place *place);

static void write_array(struct encoder *encoder, struct place *place, lua_Integer length)
{
    g_string_append_c(encoder->out, '[');
    for (place->index = 1; place->index <= length; place->index++) {
        if (place->index > 1)
            g_string_append_c(encoder->out, ',');
        lua_rawgeti(encoder->L, -1, place->index);
        write_value(encoder, place);
    }
    g_string_append_c(encoder->out, ']');
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct key *)a)->text, ((const struct key *)b)->text);
}

static void write_object(struct encoder *encoder, struct place *place, size_t count)
{
    lua_State *L = encoder->L;
    int table = lua_gettop(L);
    struct key few[FEW_KEYS];
    struct key *keys = count <= FEW_KEYS ? few : lua_newuserdatauv(L, count * sizeof *keys, 0);
    size_t found = 0; /* fewer than `count` if a weak table has just lost some */
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), found++)
        keys[found].text = lua_tolstring(L, -2, &keys[found].length);
    qsort(keys, found, sizeof *keys, compare_keys);

    g_string_append_c(encoder->out, '{');
    for (size_t i = 0; i < found; i++) {
        if (strlen(keys[i].text) != keys[i].length)
            refuse(L, place->parent, "has a key with a NUL byte");
        if (i > 0)
            g_string_append_c(encoder->out, ',');
        place->key = keys[i].text;
        write_string(encoder, keys[i], place);
        g_string_append_c(encoder->out, ':');
        lua_pushlstring(L, keys[i].text, keys[i].length);
        lua_rawget(L, table);
        write_value(encoder, place);
    }
    g_string_append_c(encoder->out, '}');
    lua_settop(L, table);
}

static bool is_marked_array(lua_State *L)
{
    if (!lua_getmetatable(L, -1))
        return false;
    luaL_getmetatable(L, JSON_ARRAY_TYPE);
    bool marked = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return marked;
}

static void check_depth(lua_State *L, const struct place *inside)
{
    if (inside->depth <= MAX_JSON_DEPTH)
        return;
    for (const struct place *outer = inside->parent; outer; outer = outer->parent)
        if (outer->table == inside->table)
            raise_error(L, "cannot be JSON: a table contains itself (a cycle)");
    raise_error(L, "cannot be JSON: it is nested deeper than %d levels", MAX_JSON_DEPTH);
}

static void write_table(struct encoder *encoder, const struct place *place)
{
    lua_State *L = encoder->L;
    struct place inside = {place, .table = lua_topointer(L, -1), (place ? place->depth : 0) + 1};
    check_depth(L, &inside);
    if (encoder->guarded)
        guard_check(L);
    luaL_checkstack(L, 6, nullptr);

    size_t names = 0;
    lua_Integer numbers = 0, highest = 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (lua_type(L, -2) == LUA_TSTRING) {
            names++;
        } else if (lua_isinteger(L, -2) && lua_tointeger(L, -2) > 0) {
            numbers++;
            highest = MAX(highest, lua_tointeger(L, -2));
        } else {
            refuse(L, place, "has a key that is neither a string nor a position from 1");
        }
    }
    bool array = numbers > 0 || is_marked_array(L);
    if (array && names > 0)
        refuse(L, place, "mixes list items with named keys");
    if (numbers != highest)
        refuse(L, place, "is a list with a hole; put json.null there");
    if (array)
        write_array(encoder, &inside, numbers);
    else
        write_object(encoder, &inside, names);
}

static void write_number(struct encoder *encoder, const struct place *place)
{
    lua_State *L = encoder->L;
    if (lua_isinteger(L, -1))
        json_write_integer(encoder->out, lua_tointeger(L, -1));
    else if (isfinite(lua_tonumber(L, -1)))
        json_write_real(encoder->out, lua_tonumber(L, -1));
    else
        refuse(L, place, "is NaN or infinite");
}

/* Writes and pops the value on top of the stack. */
static void write_value(struct encoder *encoder, const struct place *place)
{
    lua_State *L = encoder->L;
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING)
        write_string(encoder, (struct key){lua_tostring(L, -1), lua_rawlen(L, -1)}, place);
    else if (type == LUA_TNUMBER)
        write_number(encoder, place);
    else if (type == LUA_TTABLE)
        write_table(encoder, place);
    else if (type == LUA_TBOOLEAN)
        g_string_append(encoder->out, lua_toboolean(L, -1) ? "true" : "false");
    else if (type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && !lua_touserdata(L, -1)))
        g_string_append(encoder->out, "null");
    else
        refuse(L, place, lua_pushfstring(L, "is a %s", lua_typename(L, type)));
    check_room(encoder, 0);
    lua_pop(L, 1);
}

static GString *encode(struct encoder encoder, int index)
{
    lua_pushvalue(encoder.L, index);
    write_value(&encoder, nullptr);
    return encoder.out;
}

GString *json_encode(lua_State *L, int index, size_t limit)
{
    return encode((struct encoder){L, script_scratch(L), limit, .guarded = true}, index);
}

GString *json_encode_foreign(lua_State *L, int index, GString *out)
{
    return encode((struct encoder){L, g_string_truncate(out, 0), .limit = MAX_JSON_BYTES}, index);
}

json_t *json_take(lua_State *L, int index)
{
    GString *text = json_encode(L, index, MAX_JSON_BYTES);
    if (lua_type(L, index) == LUA_TSTRING) /* the usual answer of a handler needs no parsing */
        return json_stringn_nocheck(lua_tostring(L, index), lua_rawlen(L, index));
    struct caucus_error error;
    json_t *value = json_parse_within(text->str, text->len, script_of(L)->guard.allowed, &error);
    if (!value)
        raise_error(L, "%s", error.message);
    return value;
}
