/* tally.h: counts ballots. No I/O, no clock and no shared state, so any thread may count.
 * docs/counting.md defines the rules and the result. */
#pragma once

#include "tally/ballots.h"

/* Whether the count is sure to take no more than about a millisecond. */
bool tally_is_quick(const struct ballots *ballots);
/* `seats` has passed rule_check_seats. The caller owns the result. Afterwards `ballots` can only be
 * freed. */
json_t *tally_count(struct ballots *ballots, unsigned seats);
