/* elect_plan.h: from the flags of `caucus elect` to who takes part, and in what. */
#pragma once

#include <jansson.h>

#include "cli/cli.h"

struct elect_options {
    GPtrArray *ids, *choices;
    unsigned peers, quorum, seats;
    double deadline;
    char *title, *rule, *tie_breaker, *rules, *task;
    bool watch, json;
};

struct elect_plan {
    GPtrArray *ids; /* of the peers */
    json_t *payload;
};

/* `rule_has_check` if the file of --rule can also check ballots. Either way, end with
 * elect_plan_clear. */
bool elect_plan_make(struct elect_plan *plan, const struct invocation *invocation,
                     bool rule_has_check, struct caucus_error *error);
void elect_plan_clear(struct elect_plan *plan);
