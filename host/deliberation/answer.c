#include "deliberation/answer.h"

#include <math.h>

#include "core/error.h"
#include "core/json.h"
#include "deliberation/shape.h"

json_t *answer_skip(enum action action)
{
    if (action == EVALUATE)
        return json_object();
    return json_pack("{s:s, s:s, s:b}", "thought_process", "", "content", "", "skipped", true);
}

bool answer_is_skip(enum action action, const json_t *answer)
{
    return action == EVALUATE ? json_object_size(answer) == 0
                              : json_is_true(json_object_get(answer, "skipped"));
}

static void default_to_empty(json_t *record, const char *key)
{
    if (!json_object_get(record, key))
        json_object_set_new(record, key, json_string(""));
}

static bool is_blank(const json_t *text)
{
    for (size_t i = 0; i < json_string_length(text); i++)
        if (!g_ascii_isspace(json_string_value(text)[i]))
            return false;
    return true;
}

static json_t *make_proposal(json_t *value, struct caucus_error *error)
{
    if (!json_is_string(value) && !json_is_object(value)) {
        fail(error, CAUCUS_BAD_REPLY,
             "it must return a string, a table with content, or { skipped = true }");
        return nullptr;
    }
    json_auto_t *table =
        json_is_string(value) ? json_pack("{s:O}", "content", value) : json_incref(value);
    json_auto_t *proposal = shape_record(proposal_shape, table, "the proposal", error);
    if (!proposal)
        return nullptr;
    if (answer_is_skip(PROPOSE, proposal))
        return answer_skip(PROPOSE);
    if (is_blank(json_object_get(proposal, "content"))) {
        fail(error, CAUCUS_BAD_REPLY,
             "the proposal has no content; to take no part, return { skipped = true }");
        return nullptr;
    }
    default_to_empty(proposal, "thought_process");
    json_object_del(proposal, "published_at_ms");
    return json_incref(proposal);
}

static json_t *make_evaluation(json_t *value, const char *id, struct caucus_error *error)
{
    if (!json_is_number(value) && !json_is_object(value)) {
        fail(error, CAUCUS_BAD_REPLY, "%s must be a number, or a table with a score", id);
        return nullptr;
    }
    json_auto_t *table =
        json_is_number(value) ? json_pack("{s:O}", "score", value) : json_incref(value);
    json_t *evaluation = shape_record(evaluation_shape, table, id, error);
    if (evaluation)
        default_to_empty(evaluation, "justification");
    return evaluation;
}

static double score_of(const json_t *evaluation)
{
    return json_number_value(json_object_get(evaluation, "score"));
}

/* Scaling by a power of two first is exact, and keeps the sum of huge weights finite. */
static void normalise(json_t *evaluations)
{
    const char *id;
    json_t *each;
    double largest = 0, sum = 0;
    json_object_foreach(evaluations, id, each)
        largest = fmax(largest, fabs(score_of(each)));
    int exponent;
    (void)frexp(largest, &exponent);
    json_object_foreach(evaluations, id, each)
        sum += ldexp(fabs(score_of(each)), -exponent);
    json_object_foreach(evaluations, id, each)
        json_object_set_new(each, "score",
                            json_real(sum > 0 ? ldexp(score_of(each), -exponent) / sum : 0));
}

static bool check_all_known(json_t *table, const json_t *evaluations, struct caucus_error *error)
{
    const char *id;
    json_t *value;
    json_object_foreach(table, id, value)
        if (!json_object_get(evaluations, id))
            return fail(error, CAUCUS_BAD_REPLY,
                        "'%.100s' is not the id of one of context.candidates", id);
    return true;
}

static json_t *make_evaluations(json_t *table, const json_t *candidates, struct caucus_error *error)
{
    if (!json_is_object(table)) {
        fail(error, CAUCUS_BAD_REPLY,
             "it must return a table from candidate id to weight, or {} to take no part");
        return nullptr;
    }
    json_auto_t *evaluations = json_object();
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const char *id = json_text_at(json_array_get(candidates, i), "id");
        json_t *value = json_object_get(table, id);
        if (value && json_object_set_new(evaluations, id, make_evaluation(value, id, error)) < 0)
            return nullptr;
    }
    if (!check_all_known(table, evaluations, error))
        return nullptr;
    normalise(evaluations);
    return json_incref(evaluations);
}

json_t *answer_from_value(enum action action, json_t *value, const json_t *context,
                          struct caucus_error *error)
{
    return action == PROPOSE
               ? make_proposal(value, error)
               : make_evaluations(value, json_object_get(context, "candidates"), error);
}

json_t *answer_list_evaluations(json_t *answer)
{
    json_t *list = json_array();
    const char *id;
    json_t *evaluation;
    json_object_foreach(answer, id, evaluation) {
        json_object_set_new(evaluation, "target_id", json_string(id));
        json_array_append(list, evaluation);
    }
    return json_pack("{s:o}", "evaluations", list);
}
