/* elect_round.h: one election among local peers, followed to its end, or to where it cannot end. */
#pragma once

#include "cli/elect_plan.h"

struct round;

/* `over` runs once, on the host's loop, after the report or the reason for failure is printed. */
struct round *round_new(const struct invocation *invocation,
                        void (*over)(void *context, enum exit_code code), void *context);
/* The host's `event` callback, with the round as its context. */
void round_observe(void *round, const struct caucus_event *event);
/* Before the host runs: adds the service, the peers and the task. */
bool round_begin(struct round *round, struct caucus_host *host, struct caucus_error *error);
/* One before caucus_free, and one after. */
void round_close(struct round *round);
void round_free(struct round *round);
