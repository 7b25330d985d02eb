/* Ranked pairs. An option wins if it does so under some order of the wins that have equal margins.
 *
 * One pass finds what every order locks and what any might, which nearly always settles it. For an
 * option still in doubt, a search looks for a "stack" with it on top. Zavist and Tideman (1989)
 * showed that the rule's possible rankings are just the stacks: those in which, whenever an option
 * beats a higher one, a chain of wins as large or larger leads down the ranking to it from there.
 */
#include <stdlib.h>
#include <string.h>

#include "tally/count.h"

struct win {
    amount margin;
    uint16_t winner, loser;
};

/* Each table is indexed [a * n + b]. Those of bool say whether a chain leads from a to b. */
struct pairs {
    struct count *count;
    size_t n;
    amount *margins;
    GArray *wins; /* of struct win, largest first */
    bool *surely, *maybe;

    /* The search. */
    uint16_t *stack; /* the options placed so far, and then the others */
    size_t size;
    long steps;
    amount reach[MAX_COMPARED_OPTIONS]; /* scratch for can_answer */
};

/* Locking */

static bool *new_chains(size_t n)
{
    size_t cells = n * n;
    g_assert(cells > 0);
    bool *chains = g_new0(bool, cells);
    for (size_t a = 0; a < n; a++)
        chains[a * n + a] = true;
    return chains;
}

static bool is_contradicted(const bool *chains, size_t n, const struct win *win)
{
    return chains[win->loser * n + win->winner];
}

static void lock(bool *chains, size_t n, const struct win *win)
{
    if (chains[win->winner * n + win->loser])
        return;
    for (size_t a = 0; a < n; a++)
        if (chains[a * n + win->winner] && !chains[a * n + win->loser])
            for (size_t b = 0; b < n; b++)
                chains[a * n + b] |= chains[win->loser * n + b];
}

static int compare_wins(const void *a, const void *b)
{
    const struct win *first = a, *second = b;
    return (first->margin < second->margin) - (first->margin > second->margin);
}

static GArray *list_wins(const amount *margins, size_t n)
{
    GArray *wins = g_array_new(FALSE, FALSE, sizeof(struct win));
    for (size_t i = 0; i < n * n; i++)
        if (margins[i] > 0)
            g_array_append_val(wins, ((struct win){margins[i], i / n, i % n}));
    g_array_sort(wins, compare_wins); /* stable */
    return wins;
}

static const struct win *win_at(const struct pairs *pairs, size_t index)
{
    return &g_array_index(pairs->wins, struct win, index);
}

/* Fills `surely` and `maybe`, and returns the wins that every order locks. */
static json_t *lock_all_orders(struct pairs *pairs)
{
    json_t *locked = json_array();
    for (size_t first = 0, end = 0; first < pairs->wins->len; first = end) {
        for (; end < pairs->wins->len && win_at(pairs, end)->margin == win_at(pairs, first)->margin;
             end++)
            if (!is_contradicted(pairs->surely, pairs->n, win_at(pairs, end)))
                lock(pairs->maybe, pairs->n, win_at(pairs, end));
        for (const struct win *win = win_at(pairs, first); win <= win_at(pairs, end - 1); win++) {
            if (is_contradicted(pairs->maybe, pairs->n, win))
                continue;
            lock(pairs->surely, pairs->n, win);
            json_array_append_new(locked, json_pack("[s, s]", count_id(pairs->count, win->winner),
                                                    count_id(pairs->count, win->loser)));
        }
    }
    return locked;
}

static size_t options_above(const bool *chains, size_t n, size_t option)
{
    size_t above = 0;
    for (size_t a = 0; a < n; a++)
        above += a != option && chains[a * n + option];
    return above;
}

/* So that there is a winner even if every search runs out of steps. */
static void elect_by_one_order(struct pairs *pairs)
{
    bool *chains = new_chains(pairs->n);
    for (size_t i = 0; i < pairs->wins->len; i++)
        if (!is_contradicted(chains, pairs->n, win_at(pairs, i)))
            lock(chains, pairs->n, win_at(pairs, i));
    for (size_t option = 0; option < pairs->n; option++)
        pairs->count->wins[option] = options_above(chains, pairs->n, option) == 0;
    g_free(chains);
}

/* Searching for a stack. Positions count from its top. */

static amount margin_at(const struct pairs *pairs, size_t from, size_t to)
{
    return pairs->margins[pairs->stack[from] * pairs->n + pairs->stack[to]];
}

static size_t strongest_unvisited(const amount *reach, const bool *visited, size_t first,
                                  size_t end)
{
    size_t best = end;
    for (size_t i = first; i < end; i++)
        if (!visited[i] && (best == end || reach[i] > reach[best]))
            best = i;
    return best;
}

/* Whether chains from the option at `top` can still answer each lower one that beats it. They run
 * down the `placed` options in order, and then among the others freely, as in Dijkstra's method. */
static bool can_answer(struct pairs *pairs, size_t top, size_t placed)
{
    amount *reach = pairs->reach;
    bool visited[MAX_COMPARED_OPTIONS] = {};
    for (size_t to = top + 1; to < pairs->size; to++)
        reach[to] = margin_at(pairs, top, to);
    for (size_t turn = top + 1; turn < pairs->size; turn++) {
        size_t at = turn < placed ? turn : strongest_unvisited(reach, visited, placed, pairs->size);
        pairs->steps -= (long)pairs->size;
        if (reach[at] < margin_at(pairs, at, top))
            return false;
        visited[at] = true;
        for (size_t to = MIN(at + 1, placed); to < pairs->size; to++) {
            amount through = MIN(reach[at], margin_at(pairs, at, to));
            reach[to] = MAX(reach[to], through);
        }
    }
    return true;
}

static bool may_become_stack(struct pairs *pairs, size_t placed)
{
    pairs->steps -= (long)pairs->size;
    for (size_t i = placed; i < pairs->size; i++)
        if (pairs->surely[pairs->stack[i] * pairs->n + pairs->stack[placed - 1]])
            return false;
    for (size_t top = placed; top-- > 0;)
        if (!can_answer(pairs, top, placed))
            return false;
    return true;
}

static void swap(uint16_t *a, uint16_t *b)
{
    uint16_t kept = *a;
    *a = *b;
    *b = kept;
}

static bool complete_stack(struct pairs *pairs, size_t placed)
{
    if (!may_become_stack(pairs, placed))
        return false;
    bool found = placed == pairs->size;
    for (size_t next = placed; !found && next < pairs->size && pairs->steps > 0; next++) {
        swap(&pairs->stack[placed], &pairs->stack[next]);
        found = complete_stack(pairs, placed + 1);
        swap(&pairs->stack[placed], &pairs->stack[next]);
    }
    return found;
}

/* Only the options that might be locked above it have a say. */
static void search(struct pairs *pairs, size_t option, long steps)
{
    pairs->stack[0] = (uint16_t)option;
    pairs->size = 1;
    for (size_t other = 0; other < pairs->n; other++)
        if (other != option && pairs->maybe[other * pairs->n + option])
            pairs->stack[pairs->size++] = (uint16_t)other;
    pairs->steps = steps;
    pairs->count->wins[option] = complete_stack(pairs, 1);
    if (!pairs->count->wins[option] && pairs->steps <= 0)
        pairs->count->exhaustive = false;
}

static bool is_in_doubt(const struct pairs *pairs, size_t option)
{
    return !pairs->count->wins[option] && options_above(pairs->surely, pairs->n, option) == 0;
}

void count_ranked_pairs(struct count *count)
{
    size_t n = count->options;
    amount *margins = count_margins(count);
    g_autoptr(GArray) wins = list_wins(margins, n);
    bool *surely = new_chains(n);
    bool *maybe = new_chains(n);
    uint16_t *stack = g_new(uint16_t, n);
    struct pairs pairs = {count, n, margins, wins, surely, maybe, .stack = stack};
    json_object_set_new(count->details, "locked", lock_all_orders(&pairs));
    elect_by_one_order(&pairs);

    long doubtful = 0, steps = SEARCH_STEPS;
    for (size_t option = 0; option < n; option++)
        doubtful += is_in_doubt(&pairs, option);
    for (size_t option = 0; doubtful > 0 && option < n; option++) {
        if (is_in_doubt(&pairs, option)) {
            long share = steps / doubtful--;
            search(&pairs, option, share);
            steps -= share - pairs.steps;
        }
    }

    count->one = 1;
    for (size_t option = 0; option < n; option++) {
        size_t above = count->wins[option] ? 0 : MAX(options_above(surely, n, option), 1);
        count->tally[option] = n - 1 - above;
    }
    g_free(stack);
    g_free(maybe);
    g_free(surely);
    g_free(margins);
}
