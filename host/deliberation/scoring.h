/* scoring.h: quorum-rs's published scoring, and our substitute for its stopping rule, whose
 * constants are not public. Pure. */
#pragma once

#include <stddef.h>

/* What one normalised score adds to a proposal's aggregate. */
double scoring_support(double score);

struct verdict {
    size_t winner;      /* the last of those with the highest aggregate */
    bool tied;          /* there are several */
    double convergence; /* the winner's share of all support, for or against: -1 to 1 */
};

/* `count` is 1 or more. */
struct verdict scoring_judge(const double *aggregates, size_t count);

/* What round `round`, from 1, adds to the evidence. */
double scoring_evidence(double convergence, unsigned round);
/* The evidence at which a job of at most `rounds` stops early. */
double scoring_threshold(unsigned rounds);
