/* The rules that add up points. */
#include "tally/count.h"

void count_plurality(struct count *count)
{
    for (const struct ballot *ballot = count->list; ballot < count->end; ballot++)
        if (!count_is_cut_off(count, ballot, ballot->first))
            count->tally[count->marks[ballot->first].option] += ballot->weight;
    count_elect_highest(count);
}

void count_approval(struct count *count)
{
    for (const struct ballot *ballot = count->list; ballot < count->end; ballot++)
        for (uint32_t i = ballot->first; i < ballot->end; i++)
            count->tally[count->marks[i].option] += ballot->weight;
    count_elect_highest(count);
}

void count_score(struct count *count)
{
    count->one = AMOUNT_ONE * AMOUNT_ONE;
    for (const struct ballot *ballot = count->list; ballot < count->end; ballot++)
        for (uint32_t i = ballot->first; i < ballot->end; i++)
            count->tally[count->marks[i].option] +=
                ballot->weight * g_array_index(count->ballots->scores, int64_t, i);
    count_elect_highest(count);
}

/* An option gets the number below it, less the number above it. All are charged as if unranked, and
 * the ranked ones refunded, so that a short ballot takes little time however many options run. */
void count_borda(struct count *count)
{
    amount charge = 0;
    for (const struct ballot *ballot = count->list; ballot < count->end; ballot++) {
        const struct mark *marks = count->marks;
        long ranked = ballot->end - ballot->first, below = (long)count->options - ranked;
        charge += ballot->weight * ranked;
        for (uint32_t i = ballot->end; i-- > ballot->first;) {
            if (i + 1 < ballot->end && marks[i + 1].place != marks[i].place)
                below = (long)count->options - marks[i + 1].place;
            count->tally[marks[i].option] += ballot->weight * (below - marks[i].place + ranked);
        }
    }
    for (size_t option = 0; option < count->options; option++)
        count->tally[option] -= charge;
    count_elect_highest(count);
}
