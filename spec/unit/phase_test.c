#include <glib.h>

#include "voting/phase.h"

enum { WALKS = 20000, STEPS = 24, SEED = 20270102 };

/* What an agent does on the way through one election, across crashes. */
struct history {
    enum phase phase, journalled;
    unsigned ballots_fixed, deliveries;
};

static void hear(struct history *history, enum news news)
{
    enum phase before = history->phase, after = phase_after(before, news);
    g_assert_cmpint(after, >=, before);
    g_assert_cmpint(phase_after(after, news), ==, after); /* a repeat changes nothing */
    if (before == PHASE_CHOSEN && after != before)
        g_assert_true(news == NEWS_VOTE_SETTLED || news == NEWS_HOPELESS);
    if (after == PHASE_DECIDED && before != after)
        g_assert_cmpint(news, ==, NEWS_REPORT);
    if (before == PHASE_DECIDED && after != before)
        g_assert_cmpint(news, ==, NEWS_DELIVERED);
    history->phase = after;
}

static void commit(struct history *history)
{
    if (history->journalled != history->phase) {
        history->ballots_fixed += history->phase == PHASE_CHOSEN;
        history->deliveries += history->phase == PHASE_DONE;
    }
    history->journalled = history->phase;
}

static void test_any_order_of_news_and_crashes()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    unsigned finished = 0;
    for (int walk = 0; walk < WALKS; walk++) {
        struct history history = {};
        for (int step = 0; step < STEPS; step++) {
            int roll = g_rand_int_range(random, 0, 10);
            if (roll == 0)
                history.phase = phase_after_restart(history.journalled);
            else if (roll < 4)
                commit(&history);
            else
                hear(&history, g_rand_int_range(random, NEWS_HINT, NEWS_HOPELESS + (walk % 2)));
        }
        g_assert_cmpuint(history.ballots_fixed, <=, 1);
        g_assert_cmpuint(history.deliveries, <=, 1);
        finished += history.deliveries;
    }
    g_assert_cmpuint(finished, >, WALKS / 10);
}

/* The news that each step brings about when all goes well. */
static enum news success_of(enum step step)
{
    static const enum news news[] = {[STEP_FOLLOW] = NEWS_REPORT,
                                     [STEP_CHOOSE] = NEWS_BALLOT,
                                     [STEP_SEND_BALLOT] = NEWS_VOTE_SETTLED,
                                     [STEP_DELIVER] = NEWS_DELIVERED};
    return news[step];
}

static void test_every_phase_leads_to_one_delivery()
{
    for (enum phase start = PHASE_RUMOURED; start < PHASE_DONE; start++) {
        unsigned deliveries = 0, sends = 0, steps = 0;
        for (enum phase phase = phase_after_restart(start); phase != PHASE_DONE; steps++) {
            g_assert_cmpuint(steps, <, 5);
            deliveries += phase_step(phase) == STEP_DELIVER;
            sends += phase_step(phase) == STEP_SEND_BALLOT;
            phase = phase_after(phase, success_of(phase_step(phase)));
        }
        g_assert_cmpuint(deliveries, ==, 1);
        g_assert_cmpuint(sends, ==, start == PHASE_INVITED || start == PHASE_CHOSEN);
    }
}

static void test_effects_wait_for_the_journal()
{
    for (enum phase phase = PHASE_RUMOURED; phase <= PHASE_DONE; phase++)
        g_assert_cmpint(phase_step_is_irrevocable(phase), ==,
                        phase == PHASE_CHOSEN || phase == PHASE_DECIDED || phase == PHASE_DONE);
}

static void test_stored_names_stay()
{
    const char *const names[] = {"rumoured", "watching", "invited", "chosen", "cast", "decided"};
    enum phase read;
    for (enum phase phase = PHASE_RUMOURED; phase < PHASE_DONE; phase++) {
        g_assert_cmpstr(phase_name(phase), ==, names[phase]);
        g_assert_true(phase_from_name(names[phase], &read));
        g_assert_cmpint(read, ==, phase);
    }
    g_assert_false(phase_from_name("unheard of", &read));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/phase/any order of news and crashes", test_any_order_of_news_and_crashes);
    g_test_add_func("/phase/every phase leads to one delivery",
                    test_every_phase_leads_to_one_delivery);
    g_test_add_func("/phase/effects wait for the journal", test_effects_wait_for_the_journal);
    g_test_add_func("/phase/stored names stay", test_stored_names_stay);
    return g_test_run();
}
