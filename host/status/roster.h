/* roster.h: one page of the agents that match a search, picked as they go by. */
#pragma once

#include "core/survey_results.h"

enum { ROSTER_PAGE = 25, ROSTER_LARGEST_PAGE = 200 };

/* Set the first four, and zero the rest. */
struct roster {
    char *search; /* optional, and owned: part of an id, in either case */
    bool only_stuck;
    unsigned offset, limit;

    unsigned total, matching, stuck;
    json_t *rows;
};

/* On the agent's worker. Also adds its work to the survey's cards. */
void roster_consider(struct roster *roster, struct survey *survey, struct agent *agent);
/* {total, stuck, matching, offset, limit, rows}, which the caller owns. */
json_t *roster_to_json(const struct roster *roster);
void roster_clear(struct roster *roster);
