/* The `caucus.events` module: sending, subscribing and reading. */
#include "events/events.h"

#include "core/bounds.h"
#include "core/clock.h"
#include "core/text.h"
#include "modules/modules.h"
#include "runtime/arguments.h"
#include "runtime/json_bridge.h"
#include "runtime/wait.h"

#define SUBSCRIPTION_TYPE "events.subscription"

constexpr double PATIENCE_SECONDS = 5 * MINUTE;

/* Sending. Each yields. */

static void cancel_sending(void *wait)
{
    event_wait_cancel(wait);
}

/* An event that is passed on has the last two keys, which the host replaces. */
static void check_event(lua_State *L, int index)
{
    luaL_checktype(L, index, LUA_TTABLE);
    check_options(L, index,
                  (const char *const[]){"type", "name", "content", "sender", "number", nullptr});
    text_option(L, index, "type", nullptr);
    text_option(L, index, "name", nullptr);
}

static const char *check_agent_id(lua_State *L)
{
    const char *id = check_text(L, 1);
    luaL_argcheck(L, text_is_id(id), 1, "not an agent's id");
    return id;
}

/* `event` is an index, or 0 for none. The options follow. */
static int send_event(lua_State *L, enum sending_kind kind, const char *to, int event, int options)
{
    if (event)
        check_event(L, event);
    check_options(L, options, (const char *const[]){"timeout", nullptr});
    double timeout = seconds_option(L, options, "timeout", PATIENCE_SECONDS);
    check_can_wait(L);
    struct sending sending = {kind, to, event ? json_encode(L, event, MAX_MESSAGE_BYTES) : nullptr,
                              current_cause(L)};
    luaL_argcheck(L, !event || sending.event->str[0] == '{', event, "an event is not a list");
    struct event_wait *wait = events_send(agent_of(L), &sending, wait_answer, wait_begin(L));
    return wait_suspend(L, cancel_sending, wait, timeout);
}

/* events.ask(id, event, {timeout}) -> what its on_event returned */
static int ask(lua_State *L)
{
    return send_event(L, SENDING_ASK, check_agent_id(L), 2, 3);
}

/* events.tell(id, event, {timeout}) -> true */
static int tell(lua_State *L)
{
    return send_event(L, SENDING_TELL, check_agent_id(L), 2, 3);
}

/* events.publish(event, {timeout}) -> receipt */
static int publish(lua_State *L)
{
    return send_event(L, SENDING_PUBLISH, nullptr, 1, 2);
}

/* events.wait_idle([id], {timeout}) -> true */
static int wait_idle(lua_State *L)
{
    return send_event(L, SENDING_MARKER, lua_isnoneornil(L, 1) ? nullptr : check_agent_id(L), 0, 2);
}

/* Reading */

/* The strings belong to the table at index 1. */
static struct event_filter check_filter(lua_State *L, const char *third_key)
{
    check_options(L, 1, (const char *const[]){"type", "sender", third_key, nullptr});
    return (struct event_filter){.type = text_option(L, 1, "type", nullptr),
                                 .sender = text_option(L, 1, "sender", nullptr)};
}

/* events.history{type, sender, after} -> published events, oldest first */
static int history(lua_State *L)
{
    struct event_filter filter = check_filter(L, "after");
    filter.after = count_option(L, 1, "after", 0, 0, LUA_MAXINTEGER);
    check_not_loading(L);
    json_push_owned(L, events_history(agent_of(L), &filter));
    return 1;
}

/* events.kept{type, sender, remove} -> what the default handler has kept, oldest first */
static int kept(lua_State *L)
{
    struct event_filter filter = check_filter(L, "remove");
    bool remove = switch_option(L, 1, "remove");
    check_not_loading(L);
    json_push_owned(L, events_kept(agent_of(L), &filter, remove));
    return 1;
}

/* Subscribing */

struct script_subscription {
    struct script *script;
    struct standing standing;
    struct subscription subscription; /* owns its filter's strings while it stands */
    int anchor;                       /* registry reference to itself, for as long */
};

static void begin(struct standing *standing)
{
    struct script_subscription *self = OWNER(standing, struct script_subscription, standing);
    events_subscribe(self->script->agent, &self->subscription);
}

static void end(struct standing *standing)
{
    struct script_subscription *self = OWNER(standing, struct script_subscription, standing);
    events_unsubscribe(&self->subscription);
    g_free((char *)self->subscription.filter.type);
    g_free((char *)self->subscription.filter.sender);
    luaL_unref(self->script->main, LUA_REGISTRYINDEX, self->anchor);
}

/* subscription:cancel() */
static int subscription_cancel(lua_State *L)
{
    struct script_subscription *self = luaL_checkudata(L, 1, SUBSCRIPTION_TYPE);
    standing_end(self->script, &self->standing);
    return 0;
}

/* events.subscribe{type, sender, own} -> subscription */
static int subscribe(lua_State *L)
{
    static const luaL_Reg methods[] = {{"cancel", subscription_cancel}, {nullptr, nullptr}};
    struct script *script = script_of(L);
    struct event_filter filter = check_filter(L, "own");
    bool own = switch_option(L, 1, "own");
    luaL_argcheck(L, filter.type || filter.sender, 1, "expected a type, a sender or both");
    if (script->current && !script_has(script, "on_event"))
        raise_error(L, "to take events, define on_event or require caucus.events at the top level");

    struct script_subscription *self = new_object(L, sizeof *self, SUBSCRIPTION_TYPE, methods);
    lua_pushvalue(L, -1);
    int anchor = luaL_ref(L, LUA_REGISTRYINDEX);
    *self = (struct script_subscription){
        .script = script,
        .standing = {.begin = begin, .end = end, .early = true},
        .subscription = {{g_strdup(filter.type), g_strdup(filter.sender), 0}, .own = own},
        .anchor = anchor};
    standing_add(script, &self->standing);
    return 1;
}

int open_events(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"ask", ask},         {"tell", tell}, {"publish", publish},     {"wait_idle", wait_idle},
        {"history", history}, {"kept", kept}, {"subscribe", subscribe}, {nullptr, nullptr},
    };
    luaL_newlib(L, functions);
    add_machine(L);
    return 1;
}
