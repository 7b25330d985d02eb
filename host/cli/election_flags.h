/* election_flags.h: the flags with which `elect` and `task create` describe an election. */
#pragma once

#include <jansson.h>

#include "core/option.h"

struct election_flags {
    GPtrArray *choices;
    char *title, *rule, *tie_breaker;
    unsigned seats, quorum;
    double deadline;
};

/* Rows for a table of options, in a file whose FIELD reaches these flags as `election`. */
/* clang-format off */
#define ELECTION_OPTIONS                                                                           \
    {"option", OPTION_LIST, FIELD(election.choices), "ID",                                         \
     .help = "An option, in place of the peers"},                                                  \
    {"title", OPTION_TEXT, FIELD(election.title), "TEXT", .help = "What the election is about"},   \
    {"rule", OPTION_TEXT, FIELD(election.rule), "NAME",                                            \
     .help = "The hook that counts (plurality-count)"},                                            \
    {"tie-breaker", OPTION_TEXT, FIELD(election.tie_breaker), "NAME",                              \
     .help = "The hook that settles a tie (earliest-vote-wins)"},                                  \
    {"seats", OPTION_COUNT, FIELD(election.seats), "N", .help = "Winners wanted (1)"},             \
    {"deadline", OPTION_PERIOD, FIELD(election.deadline), "SECONDS",                               \
     .help = "Count whatever votes there are after this long"},                                    \
    {"quorum", OPTION_COUNT, FIELD(election.quorum), "N",                                          \
     .help = "Votes needed for a result; with no deadline, count as soon as they are in"}
/* clang-format on */

/* A new plan for task_for_peers. It has only what was given. */
json_t *election_flags_plan(const struct election_flags *flags, const GPtrArray *peers);
