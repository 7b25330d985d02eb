#include "service/forms.h"

#include <string.h>

#include "core/bounds.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "service/terms.h"

/* Reports and bundles put these values deeper still, and agents must be able to read them. */
enum { MAX_FIELD_DEPTH = MAX_JSON_DEPTH / 2 };

enum kind { TEXT, ID, TIME, NUMBER, BOOLEAN, OBJECT, LIST, ID_LIST, ID_MAP, CHOICE };

static const char *const expectations[] = {
    [TEXT] = "a string",
    [ID] = "an id: a string of 1 to 255 bytes with no control characters",
    [TIME] = "an ISO 8601 time, such as 2027-03-01T09:05:00",
    [NUMBER] = "a number",
    [BOOLEAN] = "true or false",
    [OBJECT] = "an object",
    [LIST] = "a list",
    [ID_LIST] = "a list of ids: strings of 1 to 255 bytes with no control characters",
    [ID_MAP] = "an object with one or more ids as keys: 1 to 255 bytes with no control characters",
};
static_assert(MAX_ID_BYTES == 255);

/* A table of them ends with a zeroed entry. */
struct field {
    const char *key;
    enum kind kind;
    const char *stored; /* its name there, if that differs */
    bool optional;
    const char *choices[2];
};

static const struct field task_fields[] = {
    {"created_by_subject_id", .kind = ID},
    {"created_by_subject_data", .kind = OBJECT},
    {"org_ids", .kind = ID_LIST},
    {"access_type", CHOICE, "social_task_access_type", .choices = {"private", "public"}},
    {"goal", OBJECT, .stored = "goal_data"},
    {"topics", LIST, .stored = "social_tasks_topics"},
    {"properties", OBJECT, .stored = "social_task_properties"},
    {"creation_time", .kind = TIME},
    {"scheduled_time", TIME, .optional = true},
    {"duration", NUMBER, .optional = true},
    {"status", CHOICE, .optional = true, .choices = {"scheduled", "started"}},
    {"report", OBJECT, "report_json", .optional = true},
    {"enable_live_streaming", BOOLEAN, .optional = true},
    {},
};

static const struct field subject_fields[] = {
    {"title", TEXT, .stored = "topic_title"},
    {"description", TEXT, .stored = "topic_description"},
    {"voting_options", ID_MAP, .stored = "voting_options_map"},
    {"voting_metadata", OBJECT, .stored = "voting_option_metadata_map"},
    {"supported_protocols", .kind = LIST},
    {"voting_request", OBJECT, .stored = "voting_message_request_creator"},
    {},
};

static const struct field evaluation_fields[] = {
    {"constraints_primary", TEXT, .stored = "constraints_entry_id"},
    {"constraints_secondary", TEXT, .stored = "constraints_entry_id_1"},
    {"voting_pqt", .kind = OBJECT},
    {"evaluation", OBJECT, .stored = "choice_evaluation"},
    {"tie_breaker", .kind = OBJECT},
    {"post_award", OBJECT, .stored = "post_awarding"},
    {},
};

/* The other two keys of a vote are the service's to fill in. */
static const struct field vote_fields[] = {
    {"vote_id", .kind = ID},
    {"social_task_id", .kind = TEXT},
    {"submitter_subject_id", .kind = ID},
    {"vote_data", .kind = OBJECT},
    {},
};

static bool is_id(const char *text, size_t length)
{
    return text_is_id(text) && strlen(text) == length;
}

/* The items of a list, or the keys of an object. */
static bool holds_only_ids(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        if (!is_id(json_string_value(item), json_string_length(item)))
            return false;
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!text_is_id(json_object_iter_key(at)))
            return false;
    return true;
}

static json_t *kept_if(bool fits, json_t *value)
{
    return fits ? json_incref(value) : nullptr;
}

/* nullptr if `value` is not of the field's kind. */
static json_t *stored_value(const struct field *field, json_t *value)
{
    const char *text = json_string_value(value);
    double time;
    switch (field->kind) {
    case TEXT: return kept_if(text, value);
    case ID: return kept_if(is_id(text, json_string_length(value)), value);
    case TIME:
        return text && clock_parse(text, &time) ? json_string(clock_format(time).text) : nullptr;
    case NUMBER: return kept_if(json_is_number(value), value);
    case BOOLEAN: return kept_if(json_is_boolean(value), value);
    case OBJECT: return kept_if(json_is_object(value), value);
    case LIST: return kept_if(json_is_array(value), value);
    case ID_LIST: return kept_if(json_is_array(value) && holds_only_ids(value), value);
    case ID_MAP: return kept_if(json_object_size(value) > 0 && holds_only_ids(value), value);
    case CHOICE:
        for (size_t i = 0; text && i < G_N_ELEMENTS(field->choices); i++)
            if (g_ascii_strcasecmp(text, field->choices[i]) == 0)
                return json_string(field->choices[i]);
    }
    return nullptr;
}

/* Unknown keys are dropped, as upstream does. But a task must not start at once because its
 * scheduled_time was misspelt. */
static bool check_absence(const struct field *field, json_t *given, struct caucus_error *error)
{
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, field->key) != 0 &&
            text_closest(key, (const char *[]){field->key, nullptr}))
            return fail(error, CAUCUS_INVALID, "%s is unknown; did you mean %s?", key, field->key);
    }
    return field->optional || fail(error, CAUCUS_INVALID, "%s is missing", field->key);
}

static bool copy_field(const struct field *field, json_t *given, json_t *document,
                       struct caucus_error *error)
{
    json_t *value = json_object_get(given, field->key);
    if (!value || (json_is_null(value) && field->optional))
        return check_absence(field, given, error);
    if (json_deeper_than(value, MAX_FIELD_DEPTH))
        return fail(error, CAUCUS_INVALID, "%s is nested deeper than %d levels", field->key,
                    MAX_FIELD_DEPTH);
    if (json_object_set_new(document, field->stored ? field->stored : field->key,
                            stored_value(field, value)) == 0)
        return true;
    if (field->kind == CHOICE)
        return fail(error, CAUCUS_INVALID, "%s must be \"%s\" or \"%s\"", field->key,
                    field->choices[0], field->choices[1]);
    return fail(error, CAUCUS_INVALID, "%s must be %s", field->key, expectations[field->kind]);
}

static bool copy_fields(const struct field *fields, const json_t *given, json_t *document,
                        struct caucus_error *error)
{
    for (; fields->key; fields++)
        if (!copy_field(fields, (json_t *)given, document, error)) /* iterating only reads */
            return false;
    return true;
}

static bool copy_part(const json_t *payload, const char *name, const struct field *fields,
                      json_t *document, struct caucus_error *error)
{
    const json_t *given = json_object_get(payload, name);
    if (!json_is_object(given))
        return fail(error, CAUCUS_INVALID, "%s is missing, or is not an object", name);
    struct caucus_error why;
    return copy_fields(fields, given, document, &why) ||
           fail(error, why.code, "%s.%s", name, why.message);
}

static bool schedule(json_t *task, struct caucus_error *error)
{
    bool started = g_strcmp0(json_text_at(task, "status"), "started") == 0;
    json_object_set_new(task, "status", json_string("scheduled"));
    if (started || !json_object_get(task, "scheduled_time"))
        json_object_set_new(task, "scheduled_time", json_string(clock_format(clock_wall()).text));
    if (!json_object_get(task, "enable_live_streaming"))
        json_object_set_new(task, "enable_live_streaming", json_false());
    struct terms terms;
    return terms_read(task, &terms, error) &&
           (terms.deadline > terms.start ||
            fail(error, CAUCUS_INVALID,
                 "social_task.properties.deadline would have passed when the task starts"));
}

json_t *form_election(const json_t *payload, const char *task_id, struct caucus_error *error)
{
    json_auto_t *task = json_pack("{s:s}", "social_task_id", task_id);
    json_auto_t *subject = json_copy(task);
    json_auto_t *evaluation = json_copy(task);
    if (!copy_part(payload, "social_task", task_fields, task, error) ||
        !copy_part(payload, "subject_spec", subject_fields, subject, error) ||
        !copy_part(payload, "evaluation_spec", evaluation_fields, evaluation, error) ||
        !schedule(task, error))
        return nullptr;
    return json_pack("{s:O, s:O, s:O}", "task", task, "subject_spec", subject, "evaluation_spec",
                     evaluation);
}

json_t *form_vote(const json_t *body, struct caucus_error *error)
{
    json_auto_t *vote = json_object();
    if (!json_is_object(body)) {
        fail(error, CAUCUS_INVALID, "a vote must be an object");
        return nullptr;
    }
    if (!copy_fields(vote_fields, body, vote, error))
        return nullptr;
    json_object_set_new(vote, "submission_time", json_string(clock_format(clock_wall()).text));
    json_object_set_new(vote, "qualified", json_false());
    json_t *given = (json_t *)body; /* iterating only reads */
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at)) {
        if (!json_object_get(vote, json_object_iter_key(at))) {
            fail(error, CAUCUS_INVALID, "%s is not a field of a vote", json_object_iter_key(at));
            return nullptr;
        }
    }
    return json_incref(vote);
}

json_t *election_members(const json_t *election, bool creator)
{
    const json_t *task = json_object_get(election, "task");
    const json_t *voters = json_object_get(task, "org_ids");
    json_t *members =
        json_copy(json_object_get(json_object_get(election, "subject_spec"), "voting_options_map"));
    for (size_t i = 0; i < json_array_size(voters); i++)
        json_object_set_new(members, json_string_value(json_array_get(voters, i)), json_true());
    if (creator)
        json_object_set_new(members, json_text_at(task, "created_by_subject_id"), json_true());
    return members;
}
