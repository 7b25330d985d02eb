/* runoff.h: one run of instant runoff or STV, round by round, with its ties settled from outside.
 */
#pragma once

#include "tally/count.h"

/* Scottish law keeps the value of a transferred ballot to five decimal places. */
enum { FULL_VALUE = 100000 };

enum standing { STANDING, HAS_SURPLUS, ELECTED, ELIMINATED };

/* Where a ballot lies, and the part of its weight that it still carries. */
struct paper {
    uint32_t mark, value;
    uint16_t holder;
};

struct runoff {
    struct count *count;
    amount quota; /* 0 if a majority of the live ballots elects */
    /* Returns which of `tied` goes next, or NO_OPTION to give up this run. */
    unsigned (*settle_tie)(struct runoff *runoff, const uint16_t *tied, size_t length);
    json_t *rounds; /* optional: gains each round */
    long steps;     /* work is taken off it */

    /* The rest belongs to a run. Votes are weights times values. */
    struct paper *papers;
    amount votes[MAX_COMPARED_OPTIONS]; /* an option that is out keeps its last figure */
    uint8_t standing[MAX_COMPARED_OPTIONS];
    size_t standing_count, vacancies;
    /* The standings at each transfer of a surplus. With the present ones they determine where every
     * ballot lies and its value, since eliminations in a row come to the same in any order. */
    GByteArray *history;
    json_t *round;
};

/* False if it was given up. Otherwise the winners stand as HAS_SURPLUS or ELECTED. */
bool runoff_run(struct runoff *runoff);
