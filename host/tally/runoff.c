#include "tally/runoff.h"

#include <string.h>

/* The record of a round */

static void open_round(struct runoff *runoff)
{
    if (!runoff->rounds)
        return;
    const struct count *count = runoff->count;
    json_t *tally = json_object();
    for (size_t option = 0; option < count->options; option++)
        if (runoff->standing[option] <= HAS_SURPLUS)
            json_object_set_new(tally, count_id(count, option),
                                amount_to_json(runoff->votes[option], count->one));
    runoff->round = json_pack("{s:o}", "tally", tally);
    json_array_append_new(runoff->rounds, runoff->round);
}

static void note(const struct runoff *runoff, const char *what, size_t option)
{
    if (!runoff->rounds)
        return;
    if (!json_object_get(runoff->round, what))
        json_object_set_new(runoff->round, what, json_array());
    json_array_append_new(json_object_get(runoff->round, what),
                          json_string(count_id(runoff->count, option)));
}

/* Moving ballots */

static void give_to_next_choice(struct runoff *runoff, const struct ballot *ballot,
                                struct paper *paper)
{
    const struct count *count = runoff->count;
    for (; !count_is_cut_off(count, ballot, paper->mark); paper->mark++) {
        runoff->steps--;
        paper->holder = count->marks[paper->mark].option;
        if (runoff->standing[paper->holder] == STANDING) {
            runoff->votes[paper->holder] += ballot->weight * paper->value;
            return;
        }
    }
    paper->holder = NO_OPTION;
}

/* Passes on the ballots of the eliminated, and the surplus of `elected` unless it is NO_OPTION. */
static void transfer(struct runoff *runoff, unsigned elected)
{
    const struct count *count = runoff->count;
    struct paper *paper = runoff->papers;
    for (const struct ballot *ballot = count->list; ballot < count->end; ballot++, paper++) {
        if (paper->holder == NO_OPTION)
            continue;
        if (paper->holder == elected) {
            amount votes = runoff->votes[elected];
            paper->value = (uint32_t)(paper->value * (votes - runoff->quota) / votes);
        }
        if (paper->holder == elected || runoff->standing[paper->holder] == ELIMINATED)
            give_to_next_choice(runoff, ballot, paper);
    }
}

static void deal(struct runoff *runoff)
{
    const struct count *count = runoff->count;
    memset(runoff->votes, 0, count->options * sizeof *runoff->votes);
    memset(runoff->standing, STANDING, count->options);
    runoff->standing_count = count->options;
    runoff->vacancies = count->seats;
    g_byte_array_set_size(runoff->history, 0);
    struct paper *paper = runoff->papers;
    for (const struct ballot *ballot = count->list; ballot < count->end; ballot++, paper++) {
        *paper = (struct paper){.mark = ballot->first, .value = FULL_VALUE};
        give_to_next_choice(runoff, ballot, paper);
    }
}

/* Electing */

static void elect_from(struct runoff *runoff, amount least)
{
    for (size_t option = 0; option < runoff->count->options; option++) {
        if (runoff->standing[option] != STANDING || runoff->votes[option] < least)
            continue;
        runoff->standing[option] = runoff->votes[option] > least ? HAS_SURPLUS : ELECTED;
        runoff->standing_count--;
        runoff->vacancies--;
        note(runoff, "elected", option);
    }
}

static amount majority(const struct runoff *runoff)
{
    amount live = 0;
    for (size_t option = 0; option < runoff->count->options; option++)
        if (runoff->standing[option] == STANDING)
            live += runoff->votes[option];
    return live / 2 + 1;
}

/* Elects the rest if there are seats for them all. */
static bool is_over(struct runoff *runoff)
{
    if (runoff->standing_count <= runoff->vacancies)
        elect_from(runoff, 0);
    return runoff->vacancies == 0 || runoff->standing_count == 0;
}

/* Choosing who is next */

/* Lists the options of a standing that have the most votes, or with a `sign` of -1 the fewest. */
static size_t list_extreme(const struct runoff *runoff, enum standing standing, int sign,
                           uint16_t *found)
{
    size_t length = 0;
    for (size_t option = 0; option < runoff->count->options; option++) {
        if (runoff->standing[option] != standing)
            continue;
        amount lead = length ? sign * (runoff->votes[option] - runoff->votes[found[0]]) : 0;
        if (lead > 0)
            length = 0;
        if (lead >= 0)
            found[length++] = (uint16_t)option;
    }
    return length;
}

static unsigned choose(struct runoff *runoff, const uint16_t *tied, size_t length)
{
    if (length == 1)
        return tied[0];
    for (size_t i = 0; i < length; i++)
        note(runoff, "tied", tied[i]);
    return runoff->settle_tie(runoff, tied, length);
}

static int compare_votes(const void *a, const void *b, void *votes)
{
    amount first = ((amount *)votes)[*(const uint16_t *)a];
    amount second = ((amount *)votes)[*(const uint16_t *)b];
    return (first > second) - (first < second);
}

/* Lists the standing options, fewest votes first, and returns how many of them can go together
 * because their order cannot matter: pooled, they would catch nobody and elect nobody early. */
static size_t list_hopeless(struct runoff *runoff, uint16_t *order)
{
    size_t length = 0, hopeless = 0;
    for (size_t option = 0; option < runoff->count->options; option++)
        if (runoff->standing[option] == STANDING)
            order[length++] = (uint16_t)option;
    g_qsort_with_data(order, (int)length, sizeof *order, compare_votes, runoff->votes);
    runoff->steps -= (long)(length * g_bit_storage(length));

    amount pooled = 0;
    for (size_t i = 1; i + runoff->vacancies <= length; i++) {
        pooled += runoff->votes[order[i - 1]];
        bool elects = runoff->votes[order[length - 1]] + pooled >= runoff->quota;
        if (pooled < runoff->votes[order[i]] && (runoff->vacancies == 1 || !elects))
            hopeless = i;
    }
    return hopeless;
}

/* The two kinds of round. Each returns false if the run was given up. */

static bool pass_on_surplus(struct runoff *runoff, const uint16_t *largest, size_t length)
{
    unsigned option = choose(runoff, largest, length);
    if (option == NO_OPTION)
        return false;
    note(runoff, "transferred", option);
    runoff->standing[option] = ELECTED;
    g_byte_array_append(runoff->history, runoff->standing, (unsigned)runoff->count->options);
    transfer(runoff, option);
    return true;
}

static bool eliminate_last(struct runoff *runoff)
{
    uint16_t last[MAX_COMPARED_OPTIONS], leaving[MAX_COMPARED_OPTIONS];
    size_t tied = list_extreme(runoff, STANDING, -1, last);
    size_t length = tied > 1 ? list_hopeless(runoff, leaving) : 0;
    if (length == 0)
        leaving[length++] = (uint16_t)choose(runoff, last, tied);
    if (leaving[0] == NO_OPTION)
        return false;
    for (size_t i = 0; i < length; i++) {
        note(runoff, "eliminated", leaving[i]);
        runoff->standing[leaving[i]] = ELIMINATED;
        runoff->standing_count--;
    }
    if (!is_over(runoff))
        transfer(runoff, NO_OPTION);
    return true;
}

bool runoff_run(struct runoff *runoff)
{
    const struct count *count = runoff->count;
    deal(runoff);
    while (runoff->vacancies > 0 && !count->ballots->abandoned) {
        runoff->steps -= count->end - count->list + 4 * (long)count->options;
        open_round(runoff);
        elect_from(runoff, runoff->quota ? runoff->quota : majority(runoff));
        if (is_over(runoff))
            break;
        uint16_t largest[MAX_COMPARED_OPTIONS];
        size_t surpluses = list_extreme(runoff, HAS_SURPLUS, 1, largest);
        if (!(surpluses ? pass_on_surplus(runoff, largest, surpluses) : eliminate_last(runoff)))
            return false;
    }
    return true;
}
