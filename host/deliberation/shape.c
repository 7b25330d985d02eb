#include "deliberation/shape.h"

#include <math.h>
#include <stdint.h>

#include "core/error.h"

enum { MOST_RATING = 100 };

#define WORDS(...) WORD, .words = ((const char *const[]){__VA_ARGS__, nullptr})

static const char *const finish_reasons[] = {"stop", "tool_calls", "max_iterations", nullptr};

static const struct field usage_shape[] = {
    {"input_tokens", COUNT, .required = true},
    {"output_tokens", COUNT, .required = true},
    {"cached_tokens", .kind = COUNT},
    {"reported_cost_usd", .kind = NUMBER},
    {},
};

static const struct field claim_shape[] = {
    {"verdict", WORDS("verified", "contested", "unverified", "wrong", "unknown"), .required = true},
    {"claim", .kind = TEXT},
    {"claim_id", .kind = TEXT},
    {"reason", .kind = TEXT},
    {},
};

static const struct field disagreement_shape[] = {
    {"confidence", WORDS("high", "medium", "low"), .required = true},
    {"proposal_claims", .kind = TEXT},
    {"evaluator_position", .kind = TEXT},
    {"claim_id", .kind = TEXT},
    {},
};

static const struct field categories_shape[] = {
    {"correctness", RATING, .required = true},
    {"completeness", RATING, .required = true},
    {"novelty", RATING, .required = true},
    {"feasibility", RATING, .required = true},
    {"evidence_quality", RATING, .required = true},
    {"conciseness", .kind = RATING},
    {},
};

const struct field proposal_shape[] = {
    {"thought_process", .kind = TEXT},
    {"content", .kind = TEXT},
    {"final_scratchpad", .kind = TEXT},
    {"token_usage_stats", RECORD, .shape = usage_shape},
    {"finish_reason", WORD, .words = finish_reasons},
    {"published_at_ms", .kind = NUMBER}, /* so that an earlier proposal can be returned again */
    {"skipped", .kind = FLAG},
    {},
};

const struct field evaluation_shape[] = {
    {"score", NUMBER, .required = true},
    {"justification", .kind = TEXT},
    {"stance", WORDS("strong_agree", "agree", "neutral", "disagree", "strong_disagree")},
    {"is_final_solution", .kind = FLAG},
    {"claim_assessments", RECORDS, .shape = claim_shape},
    {"disagreements", RECORDS, .shape = disagreement_shape},
    {"category_scores", RECORD, .shape = categories_shape},
    {"token_usage", RECORD, .shape = usage_shape},
    {"finish_reason", WORD, .words = finish_reasons},
    {},
};

static json_t *kept_if(bool fits, json_t *value, const char *name, const char *wanted,
                       struct caucus_error *error)
{
    if (!fits)
        fail(error, CAUCUS_BAD_REPLY, "%s must be %s", name, wanted);
    return fits ? json_incref(value) : nullptr;
}

static json_t *shape_word(const char *const *words, json_t *value, const char *name,
                          struct caucus_error *error)
{
    for (const char *const *word = words; json_is_string(value) && *word; word++)
        if (g_str_equal(*word, json_string_value(value)))
            return json_string(*word);
    g_autofree char *known = g_strjoinv(", ", (char **)words);
    fail(error, CAUCUS_BAD_REPLY, "%s must be one of %s", name, known);
    return nullptr;
}

static json_t *shape_count(json_t *value, const char *name, struct caucus_error *error)
{
    double count = json_number_value(value);
    if (json_is_number(value) && count >= 0 && count <= UINT32_MAX && count == floor(count))
        return json_integer((json_int_t)count);
    return kept_if(false, value, name, "a whole number from 0", error);
}

static json_t *shape_records(const struct field *shape, json_t *list, const char *name,
                             struct caucus_error *error)
{
    if (!json_is_array(list) && !(json_is_object(list) && json_object_size(list) == 0))
        return kept_if(false, list, name, "a list", error);
    json_auto_t *records = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_autofree char *place = g_strdup_printf("%s[%zu]", name, i + 1);
        if (json_array_append_new(records,
                                  shape_record(shape, json_array_get(list, i), place, error)) < 0)
            return nullptr;
    }
    return json_incref(records);
}

static json_t *shape_value(const struct field *field, json_t *value, const char *name,
                           struct caucus_error *error)
{
    switch (field->kind) {
    case TEXT: return kept_if(json_is_string(value), value, name, "a string", error);
    case WORD: return shape_word(field->words, value, name, error);
    case FLAG: return kept_if(json_is_boolean(value), value, name, "true or false", error);
    case NUMBER: return kept_if(json_is_number(value), value, name, "a number", error);
    case RATING:
        return kept_if(json_is_number(value) && fabs(json_number_value(value)) <= MOST_RATING,
                       value, name, "a number from -100 to 100", error);
    case COUNT: return shape_count(value, name, error);
    case RECORD: return shape_record(field->shape, value, name, error);
    case RECORDS: break;
    }
    return shape_records(field->shape, value, name, error);
}

static bool check_key(const struct field *shape, const char *key, const char *name,
                      struct caucus_error *error)
{
    for (const struct field *field = shape; field->name; field++)
        if (g_str_equal(field->name, key))
            return true;
    g_autoptr(GString) known = g_string_new(shape->name);
    for (const struct field *field = shape + 1; field->name; field++)
        g_string_append_printf(known, ", %s", field->name);
    return fail(error, CAUCUS_BAD_REPLY, "%s has the unknown field '%.100s'; it may have %s", name,
                key, known->str);
}

static bool copy_field(json_t *copy, const struct field *field, const json_t *record,
                       const char *name, struct caucus_error *error)
{
    json_t *value = json_object_get(record, field->name);
    if (!value || json_is_null(value))
        return !field->required || fail(error, CAUCUS_BAD_REPLY, "%s lacks %s", name, field->name);
    g_autofree char *place = g_strconcat(name, ".", field->name, nullptr);
    return json_object_set_new(copy, field->name, shape_value(field, value, place, error)) == 0;
}

json_t *shape_record(const struct field *shape, json_t *record, const char *name,
                     struct caucus_error *error)
{
    if (!json_is_object(record))
        return kept_if(false, record, name, "a table with named fields", error);
    const char *key;
    json_t *value;
    json_object_foreach(record, key, value)
        if (!json_is_null(value) && !check_key(shape, key, name, error))
            return nullptr;
    json_auto_t *copy = json_object();
    for (const struct field *field = shape; field->name; field++)
        if (!copy_field(copy, field, record, name, error))
            return nullptr;
    return json_incref(copy);
}
