/* Each rule against its definition, worked out the slow way, on small random elections. Few voters
 * and small weights make ties common. */
#include <string.h>

#include "core/json.h"
#include "tally/tally.h"

enum { OPTIONS = 5, VOTERS = 7, UNRANKED = OPTIONS, ELECTIONS = 1000, FULL = 100000 };

/* A set of options has a bit for each. */
struct election {
    int options, voters;
    int level[VOTERS][OPTIONS]; /* lower is better */
    int weight[VOTERS];
};

#define EACH(i, n) for (int(i) = 0; (i) < (n); (i)++)

static const char *const ids[] = {"a", "b", "c", "d", "e"};

static struct election random_election(GRand *random)
{
    struct election election = {.options = g_rand_int_range(random, 1, OPTIONS + 1),
                                .voters = g_rand_int_range(random, 1, VOTERS + 1)};
    bool strict = g_rand_int_range(random, 0, 3) > 0, weighted = g_rand_boolean(random);
    EACH(v, election.voters) {
        election.weight[v] = weighted ? g_rand_int_range(random, 1, 4) : 1;
        int *level = election.level[v];
        EACH(a, election.options) {
            int other = g_rand_int_range(random, 0, a + 1);
            level[a] = level[other];
            level[other] = strict ? a : g_rand_int_range(random, 0, UNRANKED + 1);
        }
    }
    return election;
}

static json_t *count(const struct election *election, const char *rule, int seats, double scale)
{
    struct ballots *ballots = ballots_new(rule_find(rule, nullptr));
    for (int a = election->options; a-- > 0;)
        g_assert_true(ballots_add_option(ballots, ids[a], 1, nullptr));
    EACH(v, election->voters) {
        EACH(level, UNRANKED) {
            int placed = 0;
            EACH(a, election->options)
                if (election->level[v][a] == level)
                    ballot_mark(ballots, ballot_option(ballots, ids[a], 1), placed++ > 0);
        }
        g_assert_true(ballot_end(ballots, election->weight[v] * scale, nullptr));
    }
    json_t *result = tally_count(ballots, (unsigned)seats);
    ballots_free(ballots);
    return result;
}

static unsigned set_at(const json_t *result, const char *key)
{
    unsigned set = 0;
    EACH(a, OPTIONS)
        set |= (unsigned)json_array_has(json_object_get(result, key), ids[a]) << a;
    return set;
}

/* Definitions */

static int margin(const struct election *election, int a, int b)
{
    int sum = 0;
    EACH(v, election->voters) {
        const int *level = election->level[v];
        sum += election->weight[v] * ((level[a] < level[b]) - (level[a] > level[b]));
    }
    return sum;
}

/* The voter's best among `standing`, or -1 if a tie or the end comes first. */
static int top_choice(const struct election *election, int v, unsigned standing)
{
    EACH(level, UNRANKED) {
        int found = -1, level_count = 0;
        EACH(a, election->options) {
            level_count += election->level[v][a] == level;
            found = election->level[v][a] == level ? a : found;
        }
        if (level_count > 1)
            return -1;
        if (level_count == 1 && standing >> found & 1)
            return found;
    }
    return -1;
}

static int votes_among(const struct election *election, int a, unsigned standing)
{
    int sum = 0;
    EACH(v, election->voters)
        sum += top_choice(election, v, standing) == a ? election->weight[v] : 0;
    return sum;
}

static int plurality(const struct election *election, int a)
{
    return votes_among(election, a, ~0U);
}

static int borda(const struct election *election, int a)
{
    int sum = 0;
    EACH(b, election->options)
        sum += margin(election, a, b);
    return sum;
}

static int copeland(const struct election *election, int a)
{
    int sum = 0;
    EACH(b, election->options)
        sum += (margin(election, a, b) > 0) - (margin(election, a, b) < 0);
    return sum;
}

static int minimax(const struct election *election, int a)
{
    int worst = election->options > 1 ? G_MAXINT : 0;
    EACH(b, election->options)
        worst = a == b ? worst : MIN(worst, margin(election, a, b));
    return worst;
}

static int strongest_path(const struct election *election, int from, int to, unsigned visited)
{
    int best = from == to ? G_MAXINT : 0;
    EACH(via, election->options) {
        if (from == to || visited >> via & 1 || margin(election, from, via) <= 0)
            continue;
        int rest = strongest_path(election, via, to, visited | 1U << from);
        best = MAX(best, MIN(rest, margin(election, from, via)));
    }
    return best;
}

static int schulze(const struct election *election, int a)
{
    int sum = 0;
    EACH(b, election->options)
        sum += a != b && strongest_path(election, a, b, 0) >= strongest_path(election, b, a, 0);
    return sum;
}

static unsigned instant_runoff(const struct election *election, unsigned standing)
{
    int fewest = G_MAXINT;
    EACH(a, election->options)
        if (standing >> a & 1)
            fewest = MIN(fewest, votes_among(election, a, standing));
    unsigned winners = 0;
    EACH(a, election->options)
        if (standing >> a & 1 && votes_among(election, a, standing) == fewest)
            winners |=
                standing == 1U << a ? standing : instant_runoff(election, standing ^ 1U << a);
    return winners;
}

/* below[a] is the set that is locked under a, itself included. */
struct locks {
    unsigned below[OPTIONS];
};

static bool is_open(const struct locks *locks, int a, int b)
{
    return !(locks->below[a] >> b & 1) && !(locks->below[b] >> a & 1);
}

static unsigned ranked_pairs(const struct election *election, struct locks locks)
{
    int n = election->options, largest = 0;
    EACH(i, n * n)
        if (is_open(&locks, i / n, i % n))
            largest = MAX(largest, margin(election, i / n, i % n));
    unsigned winners = largest ? 0 : (1U << n) - 1;
    EACH(a, largest ? 0 : n)
        winners &= ~(locks.below[a] ^ 1U << a);
    EACH(i, largest ? n * n : 0) {
        if (!is_open(&locks, i / n, i % n) || margin(election, i / n, i % n) != largest)
            continue;
        struct locks next = locks;
        EACH(a, n)
            next.below[a] |= locks.below[a] >> i / n & 1 ? locks.below[i % n] : 0;
        winners |= ranked_pairs(election, next);
    }
    return winners;
}

struct stv {
    const struct election *election;
    int vacancies;
    long quota, value[VOTERS];
    int holder[VOTERS];
    unsigned standing, elected, pending;
};

static long stv_votes(const struct stv *stv, int a)
{
    long sum = 0;
    EACH(v, stv->election->voters)
        sum += stv->holder[v] == a ? stv->election->weight[v] * stv->value[v] : 0;
    return sum;
}

static struct stv stv_without(struct stv stv, int a)
{
    long votes = stv_votes(&stv, a);
    stv.standing &= ~(1U << a);
    EACH(v, stv.election->voters) {
        if (stv.holder[v] != a)
            continue;
        if (stv.pending >> a & 1)
            stv.value[v] = stv.value[v] * (votes - stv.quota) / MAX(votes, 1);
        stv.holder[v] = top_choice(stv.election, v, stv.standing);
    }
    stv.pending &= ~(1U << a);
    return stv;
}

static void stv_outcomes(struct stv stv, unsigned *some, unsigned *all)
{
    EACH(a, stv.election->options) {
        if (stv.standing >> a & 1 && stv_votes(&stv, a) >= stv.quota) {
            stv.standing ^= 1U << a;
            stv.elected |= 1U << a;
            stv.pending |= (unsigned)(stv_votes(&stv, a) > stv.quota) << a;
            stv.vacancies--;
        }
    }
    if (stv.vacancies == 0 || __builtin_popcount(stv.standing) <= stv.vacancies) {
        *some |= stv.elected | (stv.vacancies ? stv.standing : 0);
        *all &= stv.elected | (stv.vacancies ? stv.standing : 0);
        return;
    }
    unsigned next = stv.pending ? stv.pending : stv.standing;
    long sign = stv.pending ? 1 : -1, extreme = G_MINLONG;
    EACH(a, OPTIONS)
        extreme = next >> a & 1 ? MAX(extreme, sign * stv_votes(&stv, a)) : extreme;
    EACH(a, OPTIONS)
        if (next >> a & 1 && sign * stv_votes(&stv, a) == extreme)
            stv_outcomes(stv_without(stv, a), some, all);
}

/* Properties */

static void check_winners(const struct election *election, const char *rule, unsigned expected)
{
    /* Tenths are inexact as doubles, so a count in floating point would lose ties. */
    static const double scales[] = {1, 0.1, 1e9};
    EACH(i, (int)G_N_ELEMENTS(scales)) {
        json_auto_t *result = count(election, rule, 1, scales[i]);
        g_assert_cmpuint(set_at(result, "winners"), ==, expected);
        g_assert_true(json_is_true(json_object_get(result, "exhaustive")));
    }
}

static void check_scores(const struct election *election, const char *rule,
                         int (*score)(const struct election *election, int a))
{
    json_auto_t *result = count(election, rule, 1, 1);
    int best = G_MININT;
    unsigned winners = 0;
    EACH(a, election->options) {
        int expected = score(election, a);
        const json_t *found = json_object_get(json_object_get(result, "tally"), ids[a]);
        g_assert_cmpint(json_integer_value(found), ==, expected);
        winners = (expected > best ? 0 : winners) | (unsigned)(expected >= best) << a;
        best = MAX(best, expected);
    }
    check_winners(election, rule, winners);
}

static void scoring_rules_follow_their_definitions(const struct election *election)
{
    check_scores(election, "plurality", plurality);
    check_scores(election, "borda", borda);
    check_scores(election, "copeland", copeland);
    check_scores(election, "minimax", minimax);
    check_scores(election, "schulze", schulze);
}

static void a_runoff_finds_the_winner_of_every_order(const struct election *election)
{
    unsigned winners = instant_runoff(election, (1U << election->options) - 1);
    check_winners(election, "instant-runoff", winners);
    check_winners(election, "stv", winners);
}

static void ranked_pairs_finds_the_winner_of_every_order(const struct election *election)
{
    check_winners(election, "ranked-pairs",
                  ranked_pairs(election, (struct locks){{1, 2, 4, 8, 16}}));
}

static void stv_finds_the_winners_of_every_order(const struct election *election)
{
    for (int seats = 2; seats <= 4; seats++) {
        struct stv stv = {election, seats, .standing = (1U << election->options) - 1};
        EACH(v, election->voters) {
            stv.value[v] = FULL;
            stv.holder[v] = top_choice(election, v, stv.standing);
            stv.quota += stv.holder[v] >= 0 ? election->weight[v] : 0;
        }
        stv.quota = (stv.quota / (seats + 1) + 1) * FULL;
        unsigned some = 0, all = ~0U;
        stv_outcomes(stv, &some, &all);
        json_auto_t *result = count(election, "stv", seats, 1);
        g_assert_cmpuint(set_at(result, "winners"), ==, some);
        g_assert_cmpuint(set_at(result, "tied"), ==, some & ~all);
    }
}

struct property {
    const char *name;
    void (*check)(const struct election *election);
};

static void on_random_elections(const void *data)
{
    const struct property *property = data;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    EACH(i, ELECTIONS) {
        struct election election = random_election(random);
        property->check(&election);
    }
}

/* Three voters and many options tie in more ways than could ever be tried. */
static void a_search_that_cannot_finish_stops_and_says_so()
{
    enum { MANY = 120 };
    struct ballots *ballots = ballots_new(rule_find("ranked-pairs", nullptr));
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    unsigned order[MANY] = {};
    EACH(a, MANY) {
        g_autofree char *id = g_strdup_printf("%d", a);
        ballots_add_option(ballots, id, strlen(id), nullptr);
    }
    EACH(v, 3) {
        EACH(a, MANY) {
            int other = g_rand_int_range(random, 0, a + 1);
            order[a] = order[other];
            order[other] = (unsigned)a;
        }
        EACH(a, MANY)
            ballot_mark(ballots, order[a], false);
        ballot_end(ballots, 1, nullptr);
    }
    json_auto_t *result = tally_count(ballots, 1);
    ballots_free(ballots);
    g_assert_true(json_is_false(json_object_get(result, "exhaustive")));
    g_assert_cmpuint(json_array_size(json_object_get(result, "winners")), >, 0);
}

int main(int argc, char **argv)
{
    static const struct property properties[] = {
        {"/tally/scores", scoring_rules_follow_their_definitions},
        {"/tally/runoff", a_runoff_finds_the_winner_of_every_order},
        {"/tally/ranked-pairs", ranked_pairs_finds_the_winner_of_every_order},
        {"/tally/stv", stv_finds_the_winners_of_every_order},
    };
    g_test_init(&argc, &argv, nullptr);
    EACH(i, (int)G_N_ELEMENTS(properties))
        g_test_add_data_func(properties[i].name, &properties[i], on_random_elections);
    g_test_add_func("/tally/bounded", a_search_that_cannot_finish_stops_and_says_so);
    return g_test_run();
}
