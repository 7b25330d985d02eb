/* lookup.h: one search of the service for an account's missed tasks, through generic-query. What it
 * finds goes to the voters as an invitation or a watch. */
#pragma once

#include "voting/voter.h"

struct lookup;

/* `done` runs once, later. With an error, `outage` tells a passing fault from a refusal. */
struct lookup *lookup_start(struct account *account,
                            void (*done)(void *context, const struct caucus_error *error,
                                         bool outage),
                            void *context);
/* Accepts nullptr. */
void lookup_cancel(struct lookup *lookup);
