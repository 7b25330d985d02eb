/* elect_plan.h: from the flags of `caucus elect` to who takes part, and in what. */
#pragma once

#include "cli/cli.h"
#include "cli/election_flags.h"

struct elect_options {
    GPtrArray *ids;
    unsigned peers;
    struct election_flags election;
    char *rules, *task;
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
