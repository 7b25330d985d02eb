/* What the status server adds up: histograms, and reports in brief. */
#include <string.h>

#include "core/json.h"
#include "core/survey_results.h"
#include "tally/summary.h"

enum { SEED = 6, ROUNDS = 200, OPTIONS = 10, BARS = 6 };

static void histograms_of_workers_add_up()
{
    enum { SAMPLES = 1000, WORKERS = 3 };
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct histogram workers[WORKERS] = {};
    json_int_t within_5_ms = 0;
    for (int i = 0; i < SAMPLES; i++) {
        double seconds = g_rand_int_range(random, -2, 12) / 1000.0;
        histogram_add(&workers[i % WORKERS], seconds);
        within_5_ms += seconds <= 0.005;
    }
    histogram_add(&workers[0], 1e9);

    struct survey survey;
    survey_init(&survey, nullptr, false);
    for (int i = 0; i < WORKERS; i++)
        survey_histogram(&survey, &(struct metric){"m", .help = "M"}, &workers[i]);
    const json_t *buckets = json_object_get(json_object_get(survey.metrics, "m"), "buckets");
    g_assert_cmpint(json_integer_value(json_object_get(buckets, "0.005")), ==, within_5_ms);
    g_assert_cmpint(json_integer_value(json_object_get(buckets, "3600")), ==, SAMPLES);
    g_assert_cmpint(json_integer_value(json_object_get(buckets, "+Inf")), ==, SAMPLES + 1);
    survey_clear(&survey);
}

static json_t *random_votes(GRand *random, int counts[OPTIONS])
{
    json_t *votes = json_array();
    for (int left = g_rand_int_range(random, 1, 40); left > 0; left--) {
        int option = g_rand_int_range(random, 0, OPTIONS);
        counts[option]++;
        json_t *id = json_sprintf("%d", option);
        json_t *ballot = g_rand_boolean(random) ? json_pack("{s:o}", "selected_option", id)
                                                : json_pack("{s:[o, s]}", "ranking", id, "0");
        json_array_append_new(votes, json_pack("{s:o}", "vote_data", ballot));
    }
    return votes;
}

static void bars_are_the_winner_then_the_leaders()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int round = 0; round < ROUNDS; round++) {
        int counts[OPTIONS] = {};
        json_auto_t *report =
            json_pack("{s:o, s:[s]}", "votes", random_votes(random, counts), "winners", "7");
        json_auto_t *summary = report_summary(report);
        const json_t *bars = json_object_get(summary, "bars");
        g_assert_cmpuint(json_array_size(bars), <=, BARS);
        g_assert_cmpstr(json_text_at(json_array_get(bars, 0), "label"), ==, "7");
        for (size_t i = 0; i < json_array_size(bars); i++) {
            const json_t *bar = json_array_get(bars, i);
            int option = *json_text_at(bar, "label") - '0', value = counts[option];
            g_assert_cmpfloat(json_real_value(json_object_get(bar, "value")), ==, value);
            counts[option] = 0;
            for (int other = 0; i > 0 && other < OPTIONS; other++)
                g_assert_cmpint(counts[other], <=, value);
        }
    }
}

static void any_report_has_a_summary()
{
    static const char *const reports[] = {
        "null", "[]", "{\"votes\": 3, \"winners\": {}, \"subject_spec\": {\"topic_title\": 1}}",
        "{\"votes\": [null, {\"vote_data\": {\"ranking\": [1]}}], \"winners\": [], "
        "\"dsl_outputs\": {\"choice_evaluation_dsl\": {\"tally\": [1]}}}"};
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++) {
        json_auto_t *report = json_parse(reports[i], strlen(reports[i]), nullptr);
        json_auto_t *summary = report_summary(report);
        g_assert_cmpstr(json_text_at(summary, "outcome"), ==, "no winner");
        g_assert_cmpuint(json_array_size(json_object_get(summary, "bars")), ==, 0);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/histograms_of_workers_add_up", histograms_of_workers_add_up);
    g_test_add_func("/bars_are_the_winner_then_the_leaders", bars_are_the_winner_then_the_leaders);
    g_test_add_func("/any_report_has_a_summary", any_report_has_a_summary);
    return g_test_run();
}
