#include "fabric/discovery.h"

#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"

enum { NAME_TOKEN = 4 }; /* of an address, from 0 */

struct discovery {
    struct fabric *fabric;
    char *target;
    double seconds;
    discovery_done *done;
    void *context;

    struct nats_subscription *inbox;
    struct nats_request *sending;
    struct nats_watcher watcher;
    struct timer window;
    GTree *agents; /* by address */
    size_t bytes;
};

/* 0 if it is not a size. */
static json_int_t parse_size(const char *text)
{
    static const char *const units[] = {"B", "KB", "MB", "GB"};
    if (!text || !g_ascii_isdigit(*text))
        return 0;
    char *unit;
    guint64 count = g_ascii_strtoull(text, &unit, 10);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(unit + strspn(unit, " "), units[i]) == 0)
            return (json_int_t)MIN(count, G_MAXINT32) << 10 * i;
    return 0;
}

static const json_t *prompt_endpoint(const json_t *info)
{
    const json_t *endpoints = json_object_get(info, "endpoints");
    for (size_t i = 0; i < json_array_size(endpoints); i++)
        if (g_strcmp0(json_text_at(json_array_get(endpoints, i), "name"), "prompt") == 0)
            return json_array_get(endpoints, i);
    return nullptr;
}

static const char *filled_text_at(const json_t *object, const char *key)
{
    const char *text = json_text_at(object, key);
    return text && *text ? text : nullptr;
}

static void add_identity(json_t *agent, const json_t *metadata, const char *address)
{
    const char *account = json_text_at(metadata, "account");
    const char *user = json_text_at(metadata, "user_nkey");
    if (is_agent_id(account, user))
        json_object_set_new(agent, "identity", json_sprintf("%s.%s", account, user));
    json_object_set_new(agent, "verified", json_boolean(registration_verifies(metadata, address)));
}

/* An address outside the protocol's own is taken only by name, so that a stranger cannot choose
 * where a prompt is published. */
static bool is_wanted(const char *target, const char *address, const char *kind)
{
    return g_strcmp0(target, address) == 0 ||
           (g_str_has_prefix(address, ADDRESS_PREFIX) && (!target || g_str_equal(target, kind)));
}

/* nullptr if the record lacks something that the protocol requires, or is not wanted. */
static json_t *read_agent(const json_t *info, const char *target)
{
    const json_t *metadata = json_object_get(info, "metadata"), *endpoint = prompt_endpoint(info);
    const json_t *limits = json_object_get(endpoint, "metadata");
    const char *address = json_text_at(endpoint, "subject");
    const char *kind = filled_text_at(metadata, "agent"),
               *owner = filled_text_at(metadata, "owner");
    if (!address || !nats_is_plain_subject(address) || !kind || !owner ||
        !filled_text_at(metadata, "protocol_version") || !is_wanted(target, address, kind))
        return nullptr;

    g_auto(GStrv) tokens = g_strsplit(address, ".", 0);
    const char *description = json_text_at(info, "description");
    const char *trust = json_text_at(limits, "min_sender_trust");
    json_int_t max_payload = parse_size(json_text_at(limits, "max_payload"));
    json_t *agent = json_pack(
        "{ss ss ss ss* ss* ss so* sb sb si}", "address", address, "kind", kind, "owner", owner,
        "name", g_strv_length(tokens) > NAME_TOKEN ? tokens[NAME_TOKEN] : nullptr, "session",
        filled_text_at(metadata, "session"), "description", description ? description : "",
        "max_payload", max_payload ? json_integer(max_payload) : nullptr, "attachments_ok",
        g_strcmp0(json_text_at(limits, "attachments_ok"), "false") != 0, "signature_required",
        trust && !g_str_equal(trust, "any"), "instances", 1);
    add_identity(agent, metadata, address);
    return agent;
}

void discovery_cancel(struct discovery *discovery)
{
    if (!discovery)
        return;
    nats_unsubscribe(discovery->inbox);
    nats_cancel(discovery->sending);
    nats_unwatch(discovery->fabric->nats, &discovery->watcher);
    timer_stop(discovery->fabric->loop, &discovery->window);
    g_tree_destroy(discovery->agents);
    g_free(discovery->target);
    g_free(discovery);
}

static void finish(struct discovery *discovery, json_t *result, const struct caucus_error *error)
{
    discovery_done *done = discovery->done;
    void *context = discovery->context;
    discovery_cancel(discovery);
    done(context, result, error);
}

static void give_up(struct discovery *discovery, enum caucus_code code, const char *reason)
{
    struct caucus_error error;
    fail(&error, code, "%s", reason);
    finish(discovery, nullptr, &error);
}

static void pick(struct discovery *discovery, const json_t *agents)
{
    if (json_array_size(agents) == 1) {
        finish(discovery, json_array_get(agents, 0), nullptr);
        return;
    }
    g_autoptr(GString) reason = g_string_new(nullptr);
    bool several = json_array_size(agents) > 1;
    g_string_printf(reason,
                    several ? "several agents are of the kind '%s'; give an address:"
                            : "no agent has the address or kind '%s'",
                    discovery->target);
    for (size_t i = 0; i < json_array_size(agents); i++)
        g_string_append_printf(reason, " %s", json_text_at(json_array_get(agents, i), "address"));
    give_up(discovery, several ? CAUCUS_DUPLICATE : CAUCUS_NOT_FOUND, reason->str);
}

static void conclude(struct timer *timer)
{
    struct discovery *discovery = OWNER(timer, struct discovery, window);
    json_auto_t *agents = json_array();
    for (GTreeNode *at = g_tree_node_first(discovery->agents); at; at = g_tree_node_next(at))
        json_array_append(agents, g_tree_node_value(at));
    if (discovery->target)
        pick(discovery, agents);
    else
        finish(discovery, agents, nullptr);
}

static void keep(struct discovery *discovery, json_t *agent, const char *address, size_t bytes)
{
    json_t *instances = json_object_get(g_tree_lookup(discovery->agents, address), "instances");
    if (instances)
        json_integer_set(instances, json_integer_value(instances) + 1);
    else if ((discovery->bytes += bytes) > MAX_RESPONSE_BYTES)
        give_up(discovery, CAUCUS_TOO_LARGE, "the agents' records take more than 64 MiB");
    else
        g_tree_insert(discovery->agents, (char *)address, json_incref(agent));
}

static void on_record(void *context, const struct nats_message *message)
{
    struct discovery *discovery = context;
    if (nats_status(message) == NATS_STATUS_NO_RESPONDERS) {
        conclude(&discovery->window);
        return;
    }
    json_auto_t *info = json_parse(message->data, message->length, nullptr);
    json_auto_t *agent = read_agent(info, discovery->target);
    if (!agent)
        return;
    const char *address = json_text_at(agent, "address");
    if (g_strcmp0(discovery->target, address) == 0)
        finish(discovery, agent, nullptr);
    else
        keep(discovery, agent, address, message->length);
}

static void on_changed(struct nats_watcher *watcher)
{
    struct discovery *discovery = OWNER(watcher, struct discovery, watcher);
    if (!nats_is_up(discovery->fabric->nats))
        give_up(discovery, CAUCUS_UNREACHABLE, "the connection to NATS was lost");
}

/* The time starts only now, so that connecting does not use it up. */
static void on_sent(void *context, const struct nats_message *, const struct caucus_error *error)
{
    struct discovery *discovery = context;
    discovery->sending = nullptr;
    if (error && error->code != CAUCUS_MAYBE_CREATED) {
        finish(discovery, nullptr, error);
        return;
    }
    nats_watch(discovery->fabric->nats, &discovery->watcher);
    timer_start(discovery->fabric->loop, &discovery->window, discovery->seconds);
}

static int compare_addresses(const void *first, const void *second, void *)
{
    return strcmp(first, second);
}

static void release_agent(void *agent)
{
    json_decref(agent);
}

struct discovery *discovery_start(struct fabric *fabric, const char *target, double seconds,
                                  discovery_done *done, void *context)
{
    struct discovery *discovery = g_new(struct discovery, 1);
    *discovery = (struct discovery){
        .fabric = fabric,
        .target = g_strdup(target),
        .seconds = seconds,
        .done = done,
        .context = context,
        .watcher.changed = on_changed,
        .window.fire = conclude,
        .agents = g_tree_new_full(compare_addresses, nullptr, nullptr, release_agent)};
    discovery->inbox = nats_inbox(fabric->nats, on_record, discovery);
    struct nats_outgoing request = {"$SRV.INFO.agents", .reply = nats_subject(discovery->inbox)};
    discovery->sending = nats_send(fabric->nats, &request, on_sent, discovery);
    return discovery;
}
