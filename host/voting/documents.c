#include "voting/documents.h"

#include <string.h>

#include "core/clock.h"
#include "core/embedded.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

#define DEFAULT_RULE "plurality-count"

void document_mend_list(json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_object(value) && json_object_size(value) == 0)
        json_object_set_new(object, key, json_array());
}

void task_mend_empty_fields(json_t *payload)
{
    json_t *task = json_object_get(payload, "social_task");
    document_mend_list(task, "org_ids");
    document_mend_list(task, "topics");
    document_mend_list(json_object_get(payload, "subject_spec"), "supported_protocols");
}

/* From a list of ids to an object in which each is its own label. */
static json_t *labelled(const json_t *ids, const char *name, struct caucus_error *error)
{
    json_auto_t *map = json_object();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_t *id = json_array_get(ids, i);
        if (!text_is_id(json_string_value(id)) || json_object_get(map, json_string_value(id))) {
            fail(error, CAUCUS_INVALID, "%s[%zu] must be an id that the list does not have yet",
                 name, i + 1);
            return nullptr;
        }
        json_object_set(map, json_string_value(id), id);
    }
    if (json_object_size(map) > 0)
        return json_incref(map);
    fail(error, CAUCUS_INVALID, "%s must be a list of one or more ids", name);
    return nullptr;
}

static const char *text_or(const json_t *plan, const char *key, const char *otherwise)
{
    const char *text = json_text_at(plan, key);
    return text ? text : otherwise;
}

static json_t *object_or_empty(const json_t *plan, const char *key)
{
    json_t *value = json_object_get(plan, key);
    return value ? json_deep_copy(value) : json_object();
}

static json_t *hook(const json_t *plan, const char *key, const char *otherwise)
{
    const char *name = text_or(plan, key, otherwise);
    g_autofree char *versioned = g_strconcat(name, strchr(name, ':') ? "" : ":1.0", nullptr);
    return json_pack("{s:s, s:s}", "mode", "dsl", "workflow_id", versioned);
}

/* A stock rule has its own check. Upstream's one rule, and any other, go with upstream's check. */
static const char *matching_check(const json_t *plan)
{
    const char *rule = text_or(plan, "rule", DEFAULT_RULE);
    g_autofree char *name = g_strndup(rule, strcspn(rule, ":"));
    g_autofree char *path = g_strconcat("rules/", name, ".lua", nullptr);
    return embedded_text(path) && strcmp(name, DEFAULT_RULE) != 0 ? rule : "vote-option-is-valid";
}

static json_t *evaluation_spec(const json_t *plan)
{
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o}", "constraints_primary", "",
                     "constraints_secondary", "", "voting_pqt",
                     hook(plan, "check", matching_check(plan)), "evaluation",
                     hook(plan, "rule", DEFAULT_RULE), "tie_breaker",
                     hook(plan, "tie_breaker", "earliest-vote-wins"), "post_award",
                     hook(plan, "post_award", "announce-coordinator"));
}

static json_t *subject_spec(const json_t *plan, json_t *options)
{
    return json_pack("{s:s, s:s, s:O, s:o, s:[s], s:{}}", "title",
                     text_or(plan, "title", "Peer election"), "description",
                     text_or(plan, "description", ""), "voting_options", options, "voting_metadata",
                     object_or_empty(plan, "metadata"), "supported_protocols", "http",
                     "voting_request");
}

/* Upstream has no fields for these, and ignores them here. */
static json_t *properties(const json_t *plan)
{
    static const char *const terms[] = {"deadline", "quorum", "seats"};
    json_t *all = object_or_empty(plan, "properties");
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
        if (json_object_get(plan, terms[i]))
            json_object_set(all, terms[i], json_object_get(plan, terms[i]));
    return all;
}

static json_t *social_task(const json_t *plan, const char *creator)
{
    struct timestamp now = clock_format(clock_wall());
    return json_pack("{s:s, s:{}, s:O, s:s, s:o, s:[], s:o, s:s, s:s, s:s}",
                     "created_by_subject_id", creator, "created_by_subject_data", "org_ids",
                     json_object_get(plan, "peers"), "access_type", "private", "goal",
                     object_or_empty(plan, "goal"), "topics", "properties", properties(plan),
                     "creation_time", now.text, "scheduled_time", now.text, "status", "scheduled");
}

json_t *task_for_peers(const json_t *plan, const char *creator, struct caucus_error *error)
{
    json_auto_t *options = labelled(json_object_get(plan, "peers"), "peers", error);
    json_t *given = json_object_get(plan, "options");
    if (options && given) {
        json_decref(options);
        options = json_object_size(given) ? json_incref(given) : labelled(given, "options", error);
    }
    if (!options)
        return nullptr;
    return json_pack("{s:o, s:o, s:o}", "social_task", social_task(plan, creator), "subject_spec",
                     subject_spec(plan, options), "evaluation_spec", evaluation_spec(plan));
}

bool report_names_task(const json_t *report, const char *task_id)
{
    return g_strcmp0(json_text_at(json_object_get(report, "task"), "social_task_id"), task_id) == 0;
}

bool report_involves(const json_t *report, const char *id)
{
    const json_t *task = json_object_get(report, "task");
    const json_t *spec = json_object_get(report, "subject_spec");
    return json_array_has(json_object_get(report, "winners"), id) ||
           json_object_get(json_object_get(spec, "voting_options_map"), id) ||
           json_array_has(json_object_get(task, "org_ids"), id);
}

bool report_counts_vote(const json_t *report, const char *vote_id)
{
    const json_t *votes = json_object_get(report, "votes");
    for (size_t i = 0; i < json_array_size(votes); i++)
        if (g_strcmp0(json_text_at(json_array_get(votes, i), "vote_id"), vote_id) == 0)
            return true;
    return false;
}
