/* Head-to-head margins, and the rules that follow from them directly. */
#include "tally/count.h"

static void add_table(struct count *count, const char *name, const amount *cells)
{
    json_t *table = json_object();
    for (size_t a = 0; a < count->options; a++) {
        json_t *row = json_object();
        for (size_t b = 0; b < count->options; b++)
            if (a != b)
                json_object_set_new(row, count_id(count, b),
                                    amount_to_json(cells[a * count->options + b], AMOUNT_ONE));
        json_object_set_new(table, count_id(count, a), row);
    }
    json_object_set_new(count->details, name, table);
}

/* Adds to `above` for the pairs that the ballot ranks both of, and to `ranked` for each option. */
static void add_ballot(const struct count *count, const struct ballot *ballot, amount *above,
                       amount *ranked)
{
    const struct mark *marks = count->marks;
    amount weight = ballot->weight;
    for (uint32_t i = ballot->first, lower = i, end = ballot->end; i < end; i++) {
        while (lower < end && marks[lower].place == marks[i].place)
            lower++;
        ranked[marks[i].option] += weight;
        amount *row = &above[marks[i].option * count->options];
        for (uint32_t j = lower; j < end; j++)
            row[marks[j].option] += weight;
    }
}

/* A ranked option beats an unranked one. Those ballots are the whole difference between how often
 * each of the two is ranked, so a ballot need not visit the options that it leaves out. */
amount *count_margins(struct count *count)
{
    size_t n = count->options;
    amount *above = g_new0(amount, n * n);
    amount *ranked = g_new0(amount, n);
    for (const struct ballot *ballot = count->list;
         ballot < count->end && !count->ballots->abandoned; ballot++)
        add_ballot(count, ballot, above, ranked);

    amount *margins = g_new0(amount, n * n);
    for (size_t a = 0; a < n; a++)
        for (size_t b = 0; b < n; b++)
            margins[a * n + b] = above[a * n + b] - above[b * n + a] + ranked[a] - ranked[b];
    g_free(above);
    g_free(ranked);
    add_table(count, "margins", margins);
    return margins;
}

void count_copeland(struct count *count)
{
    size_t n = count->options;
    amount *margins = count_margins(count);
    count->one = 1;
    for (size_t a = 0; a < n; a++)
        for (size_t b = 0; b < n; b++)
            count->tally[a] += (margins[a * n + b] > 0) - (margins[a * n + b] < 0);
    g_free(margins);
    count_elect_highest(count);
}

void count_minimax(struct count *count)
{
    size_t n = count->options;
    amount *margins = count_margins(count);
    for (size_t a = 0; a < n; a++) {
        count->tally[a] = margins[a * n + (a + 1) % n];
        for (size_t b = 0; b < n; b++)
            if (b != a)
                count->tally[a] = MIN(count->tally[a], margins[a * n + b]);
    }
    g_free(margins);
    count_elect_highest(count);
}

/* From margins to the strength of the strongest chain of wins, by Floyd and Warshall's method. */
static void widen_paths(amount *paths, size_t n)
{
    for (size_t i = 0; i < n * n; i++)
        paths[i] = MAX(paths[i], 0);
    for (size_t via = 0; via < n; via++) {
        for (size_t a = 0; a < n; a++) {
            amount first_leg = paths[a * n + via];
            for (size_t b = 0; first_leg > 0 && b < n; b++) {
                amount through = MIN(first_leg, paths[via * n + b]);
                paths[a * n + b] = MAX(paths[a * n + b], through);
            }
        }
    }
}

void count_schulze(struct count *count)
{
    size_t n = count->options;
    amount *paths = count_margins(count);
    widen_paths(paths, n);
    add_table(count, "paths", paths);
    count->one = 1;
    for (size_t a = 0; a < n; a++)
        for (size_t b = 0; b < n; b++)
            count->tally[a] += b != a && paths[a * n + b] >= paths[b * n + a];
    g_free(paths);
    count_elect_highest(count);
}
