/* Instant runoff and STV. An option wins if it does so under some way of settling the ties that
 * arise between rounds, so the runoff is run again and again, down each way that may show more. */
#include <string.h>

#include "tally/runoff.h"

/* A tie on the current way, and which of its options is being tried. */
struct fork {
    size_t taken, length;
};

struct search {
    struct runoff runoff;
    bool has_lost[MAX_COMPARED_OPTIONS]; /* in some run; the count has those that have won */
    bool met_tie;
    size_t favourite;
    GArray *forks; /* of struct fork */
    size_t forks_passed;
    GHashTable *seen; /* of GBytes: the positions at ties that are or were being searched */
};

static struct search *search_of(struct runoff *runoff)
{
    return (struct search *)runoff;
}

static bool has_seat(const struct runoff *runoff, size_t option)
{
    return runoff->standing[option] == HAS_SURPLUS || runoff->standing[option] == ELECTED;
}

static void run(struct search *search)
{
    struct count *count = search->runoff.count;
    if (!runoff_run(&search->runoff))
        return;
    for (size_t option = 0; option < count->options; option++) {
        count->wins[option] |= has_seat(&search->runoff, option);
        search->has_lost[option] |= !has_seat(&search->runoff, option);
    }
}

/* Three ways to settle a tie */

/* For the run that is shown. If ties decide the result, the tally is the one before the first. */
static unsigned take_last(struct runoff *runoff, const uint16_t *tied, size_t length)
{
    struct search *search = search_of(runoff);
    if (!search->met_tie)
        memcpy(runoff->count->tally, runoff->votes, runoff->count->options * sizeof(amount));
    search->met_tie = true;
    return tied[length - 1];
}

/* Finds most winners in one run each, which leaves the full search little to do. */
static unsigned spare_favourite(struct runoff *runoff, const uint16_t *tied, size_t)
{
    return tied[tied[0] == search_of(runoff)->favourite];
}

static bool may_show_more(const struct search *search)
{
    const struct runoff *runoff = &search->runoff;
    for (size_t option = 0; option < runoff->count->options; option++)
        if ((runoff->standing[option] != ELIMINATED && !runoff->count->wins[option]) ||
            (!has_seat(runoff, option) && !search->has_lost[option]))
            return true;
    return false;
}

static bool is_new_position(struct search *search)
{
    struct runoff *runoff = &search->runoff;
    GByteArray *position = g_byte_array_new();
    g_byte_array_append(position, runoff->history->data, runoff->history->len);
    g_byte_array_append(position, runoff->standing, (unsigned)runoff->count->options);
    runoff->steps -= 4 * (long)position->len + 400; /* so that steps bound memory too */
    return g_hash_table_add(search->seen, g_byte_array_free_to_bytes(position));
}

static unsigned follow_forks(struct runoff *runoff, const uint16_t *tied, size_t length)
{
    struct search *search = search_of(runoff);
    if (search->forks_passed == search->forks->len) {
        if (!may_show_more(search) || !is_new_position(search))
            return NO_OPTION;
        g_array_append_val(search->forks, ((struct fork){0, length}));
    }
    return tied[g_array_index(search->forks, struct fork, search->forks_passed++).taken];
}

/* The search */

/* Turns the forks on like an odometer. False once all ways have been taken. */
static bool next_way(struct search *search)
{
    search->forks_passed = 0;
    while (search->forks->len > 0) {
        struct fork *last = &g_array_index(search->forks, struct fork, search->forks->len - 1);
        if (++last->taken < last->length)
            return true;
        g_array_set_size(search->forks, search->forks->len - 1);
    }
    return false;
}

static bool can_go_on(const struct search *search)
{
    return search->runoff.steps > 0 && !search->runoff.count->ballots->abandoned;
}

static void try_other_ways(struct search *search)
{
    struct count *count = search->runoff.count;
    search->runoff.rounds = nullptr;
    search->runoff.steps = SEARCH_STEPS;
    search->runoff.settle_tie = spare_favourite;
    for (; search->favourite < count->options && can_go_on(search); search->favourite++)
        if (!count->wins[search->favourite])
            run(search);

    search->runoff.settle_tie = follow_forks;
    do {
        run(search);
        count->exhaustive = !next_way(search);
    } while (!count->exhaustive && can_go_on(search));
}

static void count_runoff(struct count *count, amount quota)
{
    struct paper *papers = g_new(struct paper, (size_t)(count->end - count->list));
    g_autoptr(GByteArray) history = g_byte_array_new();
    g_autoptr(GArray) forks = g_array_new(FALSE, FALSE, sizeof(struct fork));
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, nullptr);
    struct search search = {
        {count, quota, take_last, json_array(), .papers = papers, .history = history},
        .forks = forks,
        .seen = seen,
    };
    count->one = AMOUNT_ONE * FULL_VALUE;
    json_object_set_new(count->details, "rounds", search.runoff.rounds);
    run(&search);
    amount *final = g_memdup2(search.runoff.votes, count->options * sizeof *final);
    if (search.met_tie)
        try_other_ways(&search);

    bool tied[MAX_COMPARED_OPTIONS], any_tied = false;
    for (size_t option = 0; option < count->options; option++) {
        tied[option] = count->wins[option] && search.has_lost[option];
        any_tied |= tied[option];
    }
    if (!any_tied)
        memcpy(count->tally, final, count->options * sizeof *final);
    json_object_set_new(count->details, "tied", count_ids(count, tied));
    g_free(final);
    g_free(papers);
}

void count_instant_runoff(struct count *count)
{
    count_runoff(count, 0);
}

/* Droop's quota is the least whole number of votes that only `seats` options can reach. With
 * fractional weights, their last decimal place stands in for the whole vote. */
void count_stv(struct count *count)
{
    amount valid = 0, unit = AMOUNT_ONE;
    for (const struct ballot *ballot = count->list; ballot < count->end; ballot++) {
        if (!count_is_cut_off(count, ballot, ballot->first))
            valid += ballot->weight;
        while (ballot->weight % unit != 0)
            unit /= 10;
    }
    amount quota = (valid / unit / (count->seats + 1) + 1) * unit;
    json_object_set_new(count->details, "quota", amount_to_json(quota, AMOUNT_ONE));
    count_runoff(count, quota * FULL_VALUE);
}
