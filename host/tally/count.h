/* count.h: what the rules share while they count. */
#pragma once

#include "tally/ballots.h"

/* Finding every winner of a runoff or of ranked pairs is NP-hard, since each way of breaking a tie
 * inside the count can lead elsewhere. So those searches stop after this many steps, and say so. */
constexpr int SEARCH_STEPS = 200'000'000;

/* Options are numbered in the order of their ids. There is at least one ballot with weight. */
struct count {
    const struct ballots *ballots;
    const struct ballot *list, *end;
    const struct mark *marks;
    size_t options;
    unsigned seats;

    /* What the rule fills in. The arrays are by option, and start zeroed. */
    amount *tally;
    amount one; /* what 1 is in `tally` */
    bool *wins;
    bool exhaustive; /* cleared if a search stopped early */
    json_t *details;
};

const char *count_id(const struct count *count, size_t option);
/* The ids of the options that are `chosen`, in order. */
json_t *count_ids(const struct count *count, const bool *chosen);
/* Makes winners of those with the highest tally. */
void count_elect_highest(struct count *count);

/* Plurality and the runoffs read a ballot only up to its first tie. Whether `mark` is beyond. */
static inline bool count_is_cut_off(const struct count *count, const struct ballot *ballot,
                                    uint32_t mark)
{
    return mark == ballot->end ||
           (mark + 1 < ballot->end && count->marks[mark + 1].place == count->marks[mark].place);
}

/* The weight that prefers a to b, less that which prefers b to a, at [a * options + b]. The caller
 * frees it. Adds it to the details. */
amount *count_margins(struct count *count);

void count_plurality(struct count *count);
void count_approval(struct count *count);
void count_score(struct count *count);
void count_borda(struct count *count);
void count_instant_runoff(struct count *count);
void count_copeland(struct count *count);
void count_minimax(struct count *count);
void count_schulze(struct count *count);
void count_ranked_pairs(struct count *count);
void count_stv(struct count *count);
