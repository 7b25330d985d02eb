#include "tally/settings.h"

#include "core/error.h"
#include "core/json.h"
#include "tally/ballots.h"

static json_t *parameter(const json_t *hook, const char *name)
{
    return json_field(json_object_get(hook, "parameters"), name);
}

json_t *settings_find(const json_t *election, const char *name)
{
    const json_t *spec = json_object_get(election, "evaluation_spec");
    if (!spec)
        spec = json_object_get(election, "evaluation_input"); /* a bundle's name for it */
    json_t *value = parameter(json_object_get(spec, "choice_evaluation"), name);
    const json_t *properties =
        json_object_get(json_object_get(election, "task"), "social_task_properties");
    return value ? value : json_field(properties, name);
}

/* Each weight is tried on a blank ballot. */
bool settings_check_weights(const json_t *election, struct caucus_error *error)
{
    json_t *weights = settings_find(election, "weights");
    if (weights && !json_is_object(weights))
        return fail(error, CAUCUS_INVALID, "weights must map voters to numbers");
    struct ballots *trial = ballots_new(rule_find("plurality", NULL));
    void *at = json_object_iter(weights);
    while (at && ballot_end(trial, number_or_nan(json_object_iter_value(at)), error))
        at = json_object_iter_next(weights, at);
    ballots_free(trial);
    return !at || fail(error, CAUCUS_INVALID, "weights.%.200s: %s", json_object_iter_key(at),
                       error->message);
}

bool settings_check(const json_t *election, const struct rule *rule, struct caucus_error *error)
{
    const json_t *seats = settings_find(election, "seats");
    const json_t *spec = json_object_get(election, "subject_spec");
    size_t options = json_object_size(json_object_get(spec, "voting_options_map"));
    return rule_check_options(rule, options, error) &&
           rule_check_seats(rule, seats ? number_or_nan(seats) : 1, error) &&
           settings_check_weights(election, error);
}
