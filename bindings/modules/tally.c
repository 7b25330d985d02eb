/* voting.tally. A large count is read from Lua in slices, with the loop free between them, and then
 * made on a thread of libuv's pool. Tables are read raw, so no script code runs inside a slice. */
#include "tally/tally.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/call.h"
#include "runtime/guard.h"
#include "runtime/json_bridge.h"

/* The stack. KNOWN maps each id that has been met to its option, which saves hashing it again. */
enum { RULE = 1, BALLOTS, SETTINGS, OWNER_BOX, WEIGHTS, KNOWN };

enum { VALUES_PER_SLICE = 20000 };

/* Owned by a userdata at OWNER_BOX, until the pool takes it. */
struct counting {
    struct ballots *ballots;
    unsigned seats;
    lua_Integer read, length;
    size_t values; /* read in this slice */

    uv_work_t work;
    struct wait *wait; /* nullptr once cancelled */
    json_t *result;
};

static void counting_free(struct counting *counting)
{
    if (!counting)
        return;
    ballots_free(counting->ballots);
    json_decref(counting->result);
    g_free(counting);
}

static struct counting *take_counting(lua_State *L, int box)
{
    return g_steal_pointer((struct counting **)lua_touserdata(L, box));
}

static int collect(lua_State *L)
{
    counting_free(take_counting(L, 1));
    return 0;
}

/* Reading a ballot. Each function looks at the top of the stack, and leaves the stack as it is. */

static const char *id_at(lua_State *L, int index, size_t *length)
{
    *length = 0;
    return lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, length) : nullptr;
}

static double number_of(lua_State *L)
{
    return lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
}

/* Pushes the field. False if it is nil or json.null. */
static bool push_field(lua_State *L, int table, const char *name)
{
    table = lua_absindex(L, table);
    if (!lua_istable(L, table)) {
        lua_pushnil(L);
        return false;
    }
    lua_pushstring(L, name);
    return lua_rawget(L, table) != LUA_TNIL && !lua_islightuserdata(L, -1);
}

static bool is_list(lua_State *L)
{
    if (!lua_istable(L, -1))
        return false;
    if (lua_rawlen(L, -1) > 0)
        return true;
    lua_pushnil(L);
    bool has_keys = lua_next(L, -2);
    lua_pop(L, has_keys ? 2 : 0);
    return !has_keys;
}

static unsigned read_option(lua_State *L, struct counting *counting)
{
    counting->values++;
    lua_pushvalue(L, -1);
    bool known = lua_rawget(L, KNOWN) != LUA_TNIL;
    unsigned option = (unsigned)lua_tointeger(L, -1);
    lua_pop(L, 1);
    if (known)
        return option;
    size_t length;
    const char *id = id_at(L, -1, &length);
    option = ballot_option(counting->ballots, id, length);
    if (option != NO_OPTION) {
        lua_pushvalue(L, -1);
        lua_pushinteger(L, option);
        lua_rawset(L, KNOWN);
    }
    return option;
}

static void read_list(lua_State *L, struct counting *counting, bool nests, bool level)
{
    lua_Integer length = (lua_Integer)lua_rawlen(L, -1);
    for (lua_Integer i = 1; i <= length && !ballot_is_spoiled(counting->ballots); i++) {
        if (lua_rawgeti(L, -1, i) == LUA_TTABLE && nests && is_list(L))
            read_list(L, counting, false, true);
        else
            ballot_mark(counting->ballots, read_option(L, counting), level && i > 1);
        lua_pop(L, 1);
    }
    counting->values++;
}

static void read_scores(lua_State *L, struct counting *counting)
{
    for (lua_pushnil(L); lua_next(L, -2);) {
        double score = number_of(L);
        lua_pop(L, 1);
        ballot_score(counting->ballots, read_option(L, counting), score);
    }
}

static void read_field(lua_State *L, struct counting *counting, enum field field)
{
    if (field == FIELD_SELECTED)
        ballot_mark(counting->ballots, read_option(L, counting), false);
    else if (field == FIELD_SCORES && lua_istable(L, -1) && lua_rawlen(L, -1) == 0)
        read_scores(L, counting);
    else if (field != FIELD_SCORES && is_list(L))
        read_list(L, counting, field == FIELD_RANKING, false);
    else
        ballot_misshapen(counting->ballots, field);
}

/* A stored vote's data is an object, so an empty table there is no list. */
static bool is_bare(lua_State *L, enum field field, bool stored)
{
    if (field == FIELD_SELECTED)
        return lua_type(L, -1) == LUA_TSTRING;
    return field != FIELD_SCORES && is_list(L) && (!stored || lua_rawlen(L, -1) > 0);
}

static void read_choice(lua_State *L, struct counting *counting, bool stored)
{
    const enum field *fields = counting->ballots->rule->fields;
    for (size_t i = 0; i < FIELDS_PER_RULE && fields[i]; i++) {
        if (is_bare(L, fields[i], stored)) {
            read_field(L, counting, fields[i]);
            return;
        }
        bool present = push_field(L, -1, field_name(fields[i]));
        if (present)
            read_field(L, counting, fields[i]);
        lua_pop(L, 1);
        if (present)
            return;
    }
    ballot_misshapen(counting->ballots, FIELD_NONE);
}

/* By the voter of a stored vote, or else by position. Leaves values on the stack. */
static double push_weight(lua_State *L, lua_Integer position)
{
    if (lua_isnil(L, WEIGHTS))
        return 1;
    push_field(L, -1, "submitter_subject_id");
    bool given =
        lua_rawget(L, WEIGHTS) != LUA_TNIL || lua_rawgeti(L, WEIGHTS, position) != LUA_TNIL;
    return given ? number_of(L) : 1;
}

static void read_ballot(lua_State *L, struct counting *counting)
{
    enum { BALLOT = KNOWN + 1 };
    lua_settop(L, KNOWN);
    lua_rawgeti(L, BALLOTS, ++counting->read);
    counting->values += 4;
    double weight = push_weight(L, counting->read);
    bool stored = push_field(L, BALLOT, "vote_data");
    if (stored && push_field(L, BALLOT, "qualified") && !lua_toboolean(L, -1)) {
        ballot_skip(counting->ballots);
        return;
    }
    lua_settop(L, stored ? lua_gettop(L) - 1 : BALLOT);
    read_choice(L, counting, stored);
    struct caucus_error error;
    if (ballot_end(counting->ballots, weight, &error))
        return;
    lua_Integer position = counting->read;
    counting_free(take_counting(L, OWNER_BOX)); /* the collector cannot see how large it is */
    raise_error(L, "ballot %I: %s", position, error.message);
}

/* Counting */

static void count_in_pool(uv_work_t *work)
{
    struct counting *counting = OWNER(work, struct counting, work);
    counting->result = tally_count(counting->ballots, counting->seats);
}

static void on_counted(uv_work_t *work, int)
{
    struct counting *counting = OWNER(work, struct counting, work);
    if (counting->wait)
        wait_succeed(counting->wait, counting->result);
    counting_free(counting);
}

static void cancel(void *operation)
{
    struct counting *counting = operation;
    counting->wait = nullptr;
    counting->ballots->abandoned = true;
    uv_cancel((uv_req_t *)&counting->work);
}

static int count(lua_State *L, struct counting *counting)
{
    if (tally_is_quick(counting->ballots) || !call_can_yield(L)) {
        json_t *result = tally_count(counting->ballots, counting->seats);
        counting_free(take_counting(L, OWNER_BOX));
        json_push_owned(L, result);
        return 1;
    }
    counting->wait = wait_begin(L);
    take_counting(L, OWNER_BOX);
    uv_queue_work(loop_uv(script_of(L)->loop), &counting->work, count_in_pool, on_counted);
    return wait_suspend(L, cancel, counting, INFINITY);
}

static int read_slice(lua_State *L, void *data)
{
    struct counting *counting = data;
    while (counting->read < counting->length) {
        read_ballot(L, counting);
        if (counting->values < VALUES_PER_SLICE)
            continue;
        counting->values = 0;
        guard_check(L);
        if (call_can_yield(L)) {
            wait_finish(wait_begin(L), (struct outcome){read_slice, .data = counting});
            return wait_suspend(L, nullptr, nullptr, INFINITY);
        }
    }
    return count(L, counting);
}

/* Settings */

/* From a list of ids, or the keys of a table such as voting_options_map. */
static void read_options(lua_State *L, struct ballots *ballots)
{
    struct caucus_error error;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        size_t length;
        const char *id = id_at(L, lua_type(L, -2) == LUA_TSTRING ? -2 : -1, &length);
        if (!ballots_add_option(ballots, id, length, &error))
            raise_error(L, "options: %s", error.message);
    }
    ballots->closed = true;
}

static void read_settings(lua_State *L, struct counting *counting)
{
    struct ballots *ballots = counting->ballots;
    struct caucus_error error;
    double seats = push_option(L, SETTINGS, "seats", LUA_TNUMBER) ? lua_tonumber(L, -1) : 1;
    if (!rule_check_seats(ballots->rule, seats, &error))
        raise_error(L, "%s", error.message);
    counting->seats = (unsigned)seats;
    if (push_option(L, SETTINGS, "options", LUA_TTABLE))
        read_options(L, ballots);
    if (switch_option(L, SETTINGS, "skip_spoiled")) {
        luaL_argcheck(L, ballots->closed, SETTINGS, "skip_spoiled needs options");
        ballots->spoiled = json_array();
    }
    lua_settop(L, OWNER_BOX);
    push_option(L, SETTINGS, "weights", LUA_TTABLE);
}

/* voting.tally(rule, ballots, {options, seats, weights, skip_spoiled}) -> the result. May yield. */
static int tally(lua_State *L)
{
    static const luaL_Reg methods[] = {{"__gc", collect}, {nullptr, nullptr}};
    check_options(L, SETTINGS,
                  (const char *const[]){"options", "seats", "weights", "skip_spoiled", nullptr});
    struct caucus_error error;
    const struct rule *rule = rule_find(check_text(L, RULE), &error);
    luaL_argcheck(L, rule, RULE, error.message);
    lua_settop(L, SETTINGS);
    lua_pushvalue(L, BALLOTS);
    luaL_argexpected(L, is_list(L), BALLOTS, "list of ballots");
    lua_pop(L, 1);

    struct counting **box = new_object(L, sizeof *box, "voting.counting", methods);
    struct counting *counting = *box = g_new0(struct counting, 1);
    counting->ballots = ballots_new(rule);
    counting->length = (lua_Integer)lua_rawlen(L, BALLOTS);
    read_settings(L, counting);
    lua_newtable(L);
    return read_slice(L, counting);
}

void add_tally(lua_State *L)
{
    lua_pushcfunction(L, tally);
    lua_setfield(L, -2, "tally");
}
