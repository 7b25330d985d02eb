#include "deliberation/context.h"

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

const char *const action_names[] = {[PROPOSE] = "propose", [EVALUATE] = "evaluate", nullptr};

static const char *const lists[] = {"candidates",      "competitor_summaries", "previous_critiques",
                                    "user_injections", "user_tools",           nullptr};
static const char *const optional[] = {"agent_id",
                                       "conversation_id",
                                       "forced_proposal_schema",
                                       "issued_at",
                                       "new_turn",
                                       "phase_budget_remaining_secs",
                                       "previous_own_proposal",
                                       "previous_own_score",
                                       "previous_round_matrix",
                                       "role",
                                       "role_context",
                                       "scratchpad",
                                       "session_id",
                                       "structured_feedback",
                                       "target_proposal",
                                       "task_publish_ts",
                                       nullptr};

bool action_parse(const char *name, enum action *action)
{
    for (*action = PROPOSE; *action < ACTIONS; (*action)++)
        if (g_strcmp0(name, action_names[*action]) == 0)
            return true;
    return false;
}

static bool prepare_list(json_t *context, const char *key, struct caucus_error *error)
{
    const json_t *list = json_field(context, key);
    if (list)
        return json_is_array(list) || fail(error, CAUCUS_INVALID, "%s is not a list", key);
    json_object_set_new(context, key, json_array());
    return true;
}

static bool check_candidates(const json_t *candidates, struct caucus_error *error)
{
    g_autoptr(GHashTable) ids = text_table_new();
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const json_t *candidate = json_array_get(candidates, i);
        const char *id = json_text_at(candidate, "id");
        if (!id || !json_is_object(json_object_get(candidate, "proposal")))
            return fail(error, CAUCUS_INVALID, "candidate %zu lacks an id or a proposal", i + 1);
        if (!g_hash_table_add(ids, (char *)id))
            return fail(error, CAUCUS_INVALID, "two candidates are called %.100s", id);
    }
    return true;
}

bool context_prepare(json_t *context, struct caucus_error *error)
{
    if (!json_is_object(context))
        return fail(error, CAUCUS_INVALID, "the context is not a JSON object");
    if (!json_is_string(json_object_get(context, "task_description")))
        return fail(error, CAUCUS_INVALID, "task_description is missing, or not a string");
    if (context_round(context) < 1)
        return fail(error, CAUCUS_INVALID, "round_number is missing, or not an integer from 1");
    if (!json_is_integer(json_object_get(context, "total_rounds")))
        json_object_set(context, "total_rounds", json_object_get(context, "round_number"));
    for (const char *const *key = optional; *key; key++)
        if (json_is_null(json_object_get(context, *key)))
            json_object_del(context, *key);
    for (const char *const *key = lists; *key; key++)
        if (!prepare_list(context, *key, error))
            return false;
    return check_candidates(json_object_get(context, "candidates"), error);
}
