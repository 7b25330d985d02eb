/* waits.h: how an election answers those who wait on it through voting.h. */
#pragma once

#include "voting/election.h"

enum awaited { AWAIT_SAVED, AWAIT_VOTE };

bool waits_any(const struct election *election, enum awaited awaited);
void waits_answer(struct election *election, enum awaited awaited, json_t *answer,
                  const struct caucus_error *error);
/* `outcome` is what on_vote gets. */
void waits_answer_vote(struct election *election, json_t *outcome);
