#include "tally/settings.h"

#include <string.h>

#include "core/error.h"
#include "core/json.h"
#include "tally/ballots.h"

/* The defaults of scripts/rules/score.lua. */
enum { LEAST_SCORE = 0, MOST_SCORE = 100 };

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

double settings_seats(const json_t *election)
{
    const json_t *seats = settings_find(election, "seats");
    return seats ? number_or_nan(seats) : 1;
}

/* Each weight is tried on a blank ballot. */
bool settings_check_weights(const json_t *election, struct caucus_error *error)
{
    json_t *weights = settings_find(election, "weights");
    if (weights && !json_is_object(weights))
        return fail(error, CAUCUS_INVALID, "weights must map voters to numbers");
    struct ballots *trial = ballots_new(rule_find("plurality", nullptr));
    void *at = json_object_iter(weights);
    while (at && ballot_end(trial, number_or_nan(json_object_iter_value(at)), error))
        at = json_object_iter_next(weights, at);
    ballots_free(trial);
    return !at || fail(error, CAUCUS_INVALID, "weights.%.200s: %s", json_object_iter_key(at),
                       error->message);
}

bool settings_check_count(const json_t *election, const char *stock, struct caucus_error *error)
{
    const struct rule *rule =
        rule_find(strcmp(stock, "plurality-count") == 0 ? "plurality" : stock, error);
    const json_t *spec = json_object_get(election, "subject_spec");
    size_t options = json_object_size(json_object_get(spec, "voting_options_map"));
    return rule && rule_check_options(rule, options, error) &&
           rule_check_seats(rule, settings_seats(election), error) &&
           settings_check_weights(election, error);
}

/* Any hook but the count looks in its own parameters first. */
static json_t *own_setting(const json_t *election, const json_t *hook, const char *name)
{
    json_t *value = parameter(hook, name);
    return value ? value : settings_find(election, name);
}

struct score_range settings_score_range(const json_t *election, const json_t *hook)
{
    const json_t *least = own_setting(election, hook, "min_score");
    const json_t *most = own_setting(election, hook, "max_score");
    return (struct score_range){least ? number_or_nan(least) : LEAST_SCORE,
                                most ? number_or_nan(most) : MOST_SCORE};
}

bool settings_check_scores(const json_t *election, const json_t *hook, struct caucus_error *error)
{
    struct score_range range = settings_score_range(election, hook);
    return range.least <= range.most ||
           fail(error, CAUCUS_INVALID,
                "min_score (%d) and max_score (%d) must be numbers, the first no larger",
                LEAST_SCORE, MOST_SCORE);
}

bool settings_check_tie_breaker(const json_t *election, const json_t *hook, const char *stock,
                                struct caucus_error *error)
{
    if (parameter(hook, "seats") || parameter(hook, "weights"))
        return fail(error, CAUCUS_INVALID,
                    "seats and weights belong in the task's properties or the count's parameters");
    const json_t *seed = strcmp(stock, "lot") == 0 ? own_setting(election, hook, "seed") : nullptr;
    if (seed && !json_is_string(seed) && !json_is_number(seed))
        return fail(error, CAUCUS_INVALID, "seed must be a string or a number");
    return rule_check_seats(rule_find("stv", nullptr), settings_seats(election), error);
}
