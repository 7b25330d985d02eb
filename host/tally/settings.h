/* settings.h: what a task says about its count. `election` has the task's stored forms, as a report
 * or a bundle does. */
#pragma once

#include <jansson.h>

#include "caucus.h"

/* As the stock hooks find it: in the counting hook's parameters, or else the task's properties.
 * Borrowed; nullptr if it is in neither. */
json_t *settings_find(const json_t *election, const char *name);
/* 1 if it is unset, and NAN if it is no number. */
double settings_seats(const json_t *election);

struct score_range {
    double least, most;
};

/* What the stock check of `score` allows. `hook` is what the task says of that check. */
struct score_range settings_score_range(const json_t *election, const json_t *hook);

/* The rest need an `error`. */
bool settings_check_weights(const json_t *election, struct caucus_error *error);
/* Whether a stock hook will be able to do its work, so that nobody votes in vain. `stock` is its
 * name, and `hook` what the task says of it. */
bool settings_check_count(const json_t *election, const char *stock, struct caucus_error *error);
bool settings_check_scores(const json_t *election, const json_t *hook, struct caucus_error *error);
bool settings_check_tie_breaker(const json_t *election, const json_t *hook, const char *stock,
                                struct caucus_error *error);
