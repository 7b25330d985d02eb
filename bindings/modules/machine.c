/* The default on_event: triggers drive the script's state machine, and other events are kept. The
 * machine is the script's own table; only the present state is the host's, to outlive a reload. */
#include "core/bounds.h"
#include "core/json.h"
#include "events/events.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"

#define MACHINE_KEY "events.machine"

/* Replaces the transition on top of the stack with its target and its action, or nil. */
static const char *unpack_transition(lua_State *L)
{
    int transition = lua_gettop(L);
    if (lua_istable(L, transition)) {
        check_options(L, transition, (const char *const[]){"to", "action", nullptr});
        push_option(L, transition, "to", LUA_TSTRING);
        push_option(L, transition, "action", LUA_TFUNCTION);
        lua_remove(L, transition);
    } else {
        lua_pushnil(L);
    }
    if (lua_type(L, -2) != LUA_TSTRING)
        raise_error(L, "a transition is the name of a state, or {to = name, action = function}");
    return lua_tostring(L, -2);
}

static bool has_state(lua_State *L, int states, const char *name)
{
    bool found = lua_getfield(L, states, name) == LUA_TTABLE;
    lua_pop(L, 1);
    return found;
}

static void check_state(lua_State *L, int states, const char *name)
{
    if (!has_state(L, states, name))
        raise_error(L, "the machine has no state called '%s'", name);
}

/* events.machine{initial, states} */
static int machine(lua_State *L)
{
    enum { MACHINE = 1, STATES };
    lua_settop(L, MACHINE);
    check_options(L, MACHINE, (const char *const[]){"initial", "states", nullptr});
    const char *initial = text_option(L, MACHINE, "initial", nullptr);
    luaL_argcheck(L, push_option(L, MACHINE, "states", LUA_TTABLE) && initial, MACHINE,
                  "expected `initial` and `states`");
    check_state(L, STATES, initial);
    for (lua_pushnil(L); lua_next(L, STATES); lua_pop(L, 1)) {
        luaL_argcheck(L, lua_istable(L, -1), MACHINE, "each state must be a table of triggers");
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 2))
            check_state(L, STATES, unpack_transition(L));
    }
    lua_pushvalue(L, MACHINE);
    lua_setfield(L, LUA_REGISTRYINDEX, MACHINE_KEY);
    script_of(L)->has_purpose = true;
    return 0;
}

/* Pushes the machine, its states, and the name of the present one, which it returns. */
static const char *push_state(lua_State *L)
{
    if (lua_getfield(L, LUA_REGISTRYINDEX, MACHINE_KEY) != LUA_TTABLE)
        raise_error(L, "there is no state machine; declare one with events.machine");
    int table = lua_gettop(L);
    push_option(L, table, "states", LUA_TTABLE); /* the script may have changed it since */
    const char *state = events_state(agent_of(L));
    if (!state || !has_state(L, table + 1, state))
        state = text_option(L, table, "initial", "");
    check_state(L, table + 1, state);
    return lua_pushstring(L, state);
}

/* events.state() -> name */
static int state(lua_State *L)
{
    push_state(L);
    return 1;
}

/* On the stack: the target, and the action's two results. */
static int arrive(lua_State *L, int, lua_KContext)
{
    if (lua_isnil(L, -2) && !lua_isnil(L, -1))
        return 2;
    lua_pop(L, 2);
    events_set_state(agent_of(L), lua_tostring(L, -1));
    return 1;
}

static int fire(lua_State *L)
{
    const char *trigger = text_option(L, 1, "name", ""), *from = push_state(L);
    lua_getfield(L, -2, from);
    if (!push_option(L, lua_gettop(L), trigger, LUA_TNONE))
        raise_error(L, "the state '%s' has no trigger called '%s'", from, trigger);
    unpack_transition(L);
    if (lua_isnil(L, -1)) {
        lua_pushnil(L);
        return arrive(L, LUA_OK, 0);
    }
    if (lua_getfield(L, 1, "content") == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
    }
    lua_pushvalue(L, 1);
    lua_callk(L, 2, 2, 0, arrive);
    return arrive(L, LUA_OK, 0);
}

/* events.handle(event) -> the new state, or true if the event was kept. An action may yield. */
static int handle(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    check_not_loading(L);
    if (g_str_equal(text_option(L, 1, "type", ""), "trigger"))
        return fire(L);
    const GString *text = json_encode(L, 1, MAX_JSON_BYTES);
    events_keep(agent_of(L), json_parse(text->str, text->len, nullptr), text->len);
    lua_pushboolean(L, true);
    return 1;
}

void add_machine(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"machine", machine}, {"state", state}, {"handle", handle}, {nullptr, nullptr}};
    luaL_setfuncs(L, functions, 0);
    lua_pushcfunction(L, handle);
    script_set_default_handler(L, "on_event");
}
