#include <float.h>
#include <math.h>

#include "deliberation/answer.h"
#include "deliberation/jetstream.h"
#include "deliberation/redeem.h"
#include "deliberation/scoring.h"

enum { SEED = 8, TRIALS = 2000, MOST = 6 };

static double any_weight(GRand *random)
{
    static const double edges[] = {0, DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, -DBL_MIN};
    int pick = g_rand_int_range(random, 0, 3 * G_N_ELEMENTS(edges));
    return pick < (int)G_N_ELEMENTS(edges) ? edges[pick] : g_rand_double_range(random, -100, 100);
}

static void any_weights_become_scores_whose_sizes_add_up_to_one()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int trial = 0; trial < TRIALS; trial++) {
        json_auto_t *context = json_pack("{s:[]}", "candidates");
        json_auto_t *weights = json_object();
        bool all_zero = true;
        for (int i = g_rand_int_range(random, 1, MOST); i > 0; i--) {
            char id[] = {(char)('A' + i), '\0'};
            double weight = any_weight(random);
            all_zero &= weight == 0;
            json_object_set_new(weights, id, json_real(weight));
            json_array_append_new(json_object_get(context, "candidates"),
                                  json_pack("{s:s}", "id", id));
        }
        json_auto_t *answer = answer_from_value(EVALUATE, weights, context, nullptr);
        double sum = 0;
        const char *id;
        json_t *weight;
        json_object_foreach(weights, id, weight) {
            double score = json_real_value(json_object_get(json_object_get(answer, id), "score"));
            g_assert_true(score == 0 || (score > 0) == (json_real_value(weight) > 0));
            sum += fabs(score);
        }
        g_assert_cmpfloat_with_epsilon(sum, all_zero ? 0 : 1, 1e-12);
    }
}

static void the_last_of_the_best_wins()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int trial = 0; trial < TRIALS; trial++) {
        double aggregates[MOST];
        size_t count = (size_t)g_rand_int_range(random, 1, MOST + 1), equals = 0;
        for (size_t i = 0; i < count; i++)
            aggregates[i] = g_rand_int_range(random, -3, 4);
        struct verdict verdict = scoring_judge(aggregates, count);
        for (size_t i = 0; i < count; i++) {
            g_assert_cmpfloat(aggregates[i] + (i > verdict.winner), <=, aggregates[verdict.winner]);
            equals += aggregates[i] == aggregates[verdict.winner];
        }
        g_assert_true(verdict.tied == (equals > 1));
        g_assert_cmpfloat(fabs(verdict.convergence), <=, 1);
    }
    g_assert_true(scoring_judge((double[]){0.1 + 0.2, 0.3}, 2).tied);
}

static void both_forms_of_an_acknowledgement_subject_are_read()
{
    static const char *const forms[] = {"$JS.ACK.jobs.me.2.17.5.1500000000.0",
                                        "$JS.ACK.hub.HASH.jobs.me.2.17.5.1500000000.0.token"};
    struct receipt receipt;
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_assert_true(receipt_parse(forms[i], &receipt));
        g_assert_cmpuint(receipt.sequence, ==, 17);
        g_assert_cmpfloat(receipt.stored_at, ==, 1.5);
    }
    g_assert_false(receipt_parse("$JS.ACK.jobs.me.2", &receipt));
    g_assert_false(receipt_parse("a.b.jobs.me.2.17.5.1500000000.0", &receipt));
    g_assert_false(receipt_parse(nullptr, &receipt));
}

static void only_a_local_environment_has_a_url()
{
    g_assert_cmpstr(invite_local_url("local"), ==, "http://localhost:8080");
    g_assert_cmpstr(invite_local_url(" Dev\r"), ==, "http://localhost:8080");
    g_assert_cmpstr(invite_local_url("DEVELOPMENT"), ==, "http://localhost:8080");
    g_assert_null(invite_local_url("production"));
    g_assert_null(invite_local_url(nullptr));
}

static void an_invite_with_no_url_is_not_sent()
{
    struct caucus_config *config = caucus_config_new();
    struct caucus_credentials credentials;
    struct caucus_error error;
    g_assert_cmpint(
        caucus_redeem(config, &(struct caucus_invite){.code = "e30.e30.e30"}, &credentials, &error),
        ==, CAUCUS_REDEEM_NOT_SENT);
    g_assert_true(g_str_has_prefix(error.message, "the orchestrator's URL"));
    g_assert_null(credentials.creds);
    caucus_config_free(config);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/deliberation/scores", any_weights_become_scores_whose_sizes_add_up_to_one);
    g_test_add_func("/deliberation/winner", the_last_of_the_best_wins);
    g_test_add_func("/deliberation/receipt", both_forms_of_an_acknowledgement_subject_are_read);
    g_test_add_func("/deliberation/environment", only_a_local_environment_has_a_url);
    g_test_add_func("/deliberation/no-url", an_invite_with_no_url_is_not_sent);
    return g_test_run();
}
