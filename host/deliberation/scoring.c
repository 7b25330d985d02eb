#include "deliberation/scoring.h"

#include <math.h>

constexpr double EFFORT = 0.6;
/* Equal scores, added in another order, may differ by this much. */
constexpr double ROUNDING = 1e-9;

double scoring_support(double score)
{
    return copysign(sqrt(fabs(score)), score);
}

struct verdict scoring_judge(const double *aggregates, size_t count)
{
    double best = -INFINITY, total = 0;
    for (size_t i = 0; i < count; i++) {
        best = fmax(best, aggregates[i]);
        total += fabs(aggregates[i]);
    }
    size_t leaders = 0, winner = 0;
    for (size_t i = 0; i < count; i++) {
        if (aggregates[i] >= best - ROUNDING) {
            leaders++;
            winner = i;
        }
    }
    return (struct verdict){winner, leaders > 1, total > ROUNDING ? best / total : 0};
}

double scoring_evidence(double convergence, unsigned round)
{
    return ldexp(fmax(convergence, 0), 1 - (int)round);
}

double scoring_threshold(unsigned rounds)
{
    return EFFORT * (2 - ldexp(1, 1 - (int)rounds));
}
