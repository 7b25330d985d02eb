#include "cli/elect_plan.h"

#include <string.h>

#include "cli/io.h"
#include "core/error.h"
#include "core/json.h"
#include "voting/documents.h"

enum { DEFAULT_PEERS = 3, MAX_PEERS = 100000, LETTERS = 26 };

/* Naming the peers */

static void *copy_id(const void *id, void *)
{
    return g_strdup(id);
}

static void invent_ids(GPtrArray *ids, unsigned count)
{
    g_autofree char *last = g_strdup_printf("%u", count);
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(ids, count <= LETTERS
                                 ? g_strdup_printf("agent-%c", 'a' + (int)i)
                                 : g_strdup_printf("agent-%0*u", (int)strlen(last), i + 1));
}

static void name_after_files(GPtrArray *ids, const GPtrArray *scripts)
{
    for (unsigned i = 0; i < scripts->len; i++)
        g_ptr_array_add(ids, cli_name_of_script(scripts->pdata[i]));
}

/* Scripts that are named after voters act for those; otherwise they are dealt out in order. */
static void name_after_voters(GPtrArray *ids, const GPtrArray *scripts, const json_t *voters)
{
    name_after_files(ids, scripts);
    bool named = scripts->len > 1;
    for (unsigned i = 0; i < ids->len; i++)
        named &= json_array_has(voters, ids->pdata[i]);
    if (named)
        return;
    g_ptr_array_set_size(ids, 0);
    for (size_t i = 0; i < json_array_size(voters); i++)
        g_ptr_array_add(ids, g_strdup(json_is_string(json_array_get(voters, i))
                                          ? json_string_value(json_array_get(voters, i))
                                          : ""));
}

static bool name_peers(GPtrArray *ids, const struct invocation *invocation, const json_t *task,
                       struct caucus_error *error)
{
    const struct elect_options *chosen = invocation->options;
    const GPtrArray *scripts = invocation->arguments;
    const json_t *voters = json_object_get(task, "org_ids");
    if (chosen->peers > MAX_PEERS)
        return fail(error, CAUCUS_INVALID, "--peers: at most %d", MAX_PEERS);
    if (chosen->ids->len > 0)
        g_ptr_array_extend(ids, chosen->ids, copy_id, nullptr);
    else if (json_array_size(voters) > 0)
        name_after_voters(ids, scripts, voters);
    else if (scripts->len > 1)
        name_after_files(ids, scripts);
    else
        invent_ids(ids, chosen->peers ? chosen->peers : DEFAULT_PEERS);

    if (chosen->peers && chosen->peers != ids->len)
        return fail(error, CAUCUS_INVALID,
                    "--peers is %u, but the ids, the task's voters or the scripts name %u",
                    chosen->peers, ids->len);
    return scripts->len == 1 || scripts->len == ids->len ||
           fail(error, CAUCUS_INVALID, "there are %u scripts for %u peers; give one, or one each",
                scripts->len, ids->len);
}

/* The task */

static json_t *peer_election(const GPtrArray *ids, const struct election_flags *chosen,
                             bool rule_has_check, struct caucus_error *error)
{
    json_auto_t *plan = election_flags_plan(chosen, ids);
    if (rule_has_check)
        json_object_set(plan, "check", json_object_get(plan, "rule"));
    json_t *payload = task_for_peers(plan, ids->pdata[0], error);
    if (!payload && chosen->choices->len == 0)
        fail(error, CAUCUS_INVALID, "each peer needs an id of its own (--id): %s", error->message);
    return payload;
}

/* The file's task starts now, and takes from the peer election what the flags put there. */
static void adapt(json_t *payload, const json_t *flagged, const struct election_flags *chosen)
{
    json_t *task = json_object_get(payload, "social_task");
    json_object_del(task, "scheduled_time");
    json_object_update(json_object_get(task, "properties"),
                       json_object_get(json_object_get(flagged, "social_task"), "properties"));
    const struct {
        bool given;
        const char *part, *key;
    } fields[] = {
        {chosen->title != nullptr, "subject_spec", "title"},
        {chosen->choices->len > 0, "subject_spec", "voting_options"},
        {chosen->rule != nullptr, "evaluation_spec", "evaluation"},
        {chosen->rule != nullptr, "evaluation_spec", "voting_pqt"},
        {chosen->tie_breaker != nullptr, "evaluation_spec", "tie_breaker"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (fields[i].given)
            json_object_set(
                json_object_get(payload, fields[i].part), fields[i].key,
                json_object_get(json_object_get(flagged, fields[i].part), fields[i].key));
}

bool elect_plan_make(struct elect_plan *plan, const struct invocation *invocation,
                     bool rule_has_check, struct caucus_error *error)
{
    const struct elect_options *chosen = invocation->options;
    *plan = (struct elect_plan){.ids = g_ptr_array_new_with_free_func(g_free)};
    if (chosen->task && !(plan->payload = cli_read_json(chosen->task, error)))
        return false;
    if (!name_peers(plan->ids, invocation, json_object_get(plan->payload, "social_task"), error))
        return false;
    json_auto_t *flagged = peer_election(plan->ids, &chosen->election, rule_has_check, error);
    if (flagged && plan->payload)
        adapt(plan->payload, flagged, &chosen->election);
    else if (flagged)
        plan->payload = json_incref(flagged);
    return flagged != nullptr;
}

void elect_plan_clear(struct elect_plan *plan)
{
    g_clear_pointer(&plan->ids, g_ptr_array_unref);
    json_decref(plan->payload);
}
