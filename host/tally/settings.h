/* settings.h: what a task says about its count. `election` has the task's stored forms, as a report
 * or a bundle does. */
#pragma once

#include <jansson.h>

#include "tally/rule.h"

/* As the stock hooks find it: in the counting hook's parameters, or else the task's properties.
 * Borrowed; NULL if it is in neither. */
json_t *settings_find(const json_t *election, const char *name);
/* These need an `error`. */
bool settings_check_weights(const json_t *election, struct caucus_error *error);
/* Whether `rule` will be able to count the task, so that nobody votes in vain. */
bool settings_check(const json_t *election, const struct rule *rule, struct caucus_error *error);
