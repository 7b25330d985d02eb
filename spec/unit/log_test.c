#include "core/log.h"

#include <string.h>

static void assert_masked(struct log *log, const char *text, const char *expected)
{
    g_autofree char *masked = log_mask(log, text);
    g_assert_cmpstr(masked, ==, expected);
}

static void test_secrets_within_secrets()
{
    struct log *log = log_new(CAUCUS_INFO, nullptr, nullptr);
    assert_masked(log, "key-1", "key-1");
    const char *const secrets[] = {"key-1", "key-12", "key-1234", "34-end"};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++)
        log_hide(log, secrets[i]);
    assert_masked(log, "key-1234 key-12 key-1", "*** *** ***");
    assert_masked(log, "key-13, key-1235, key-2", "***3, ***35, key-2");
    assert_masked(log, "<key-1234-end>", "<***>");
    log_free(log);
}

static void test_secret_cut_short()
{
    struct log *log = log_new(CAUCUS_INFO, nullptr, nullptr);
    log_hide(log, "0123456789abcdefghijklmnopqrstuvwxyz");
    assert_masked(log, "bad 0123456789abcdefghij", "bad ***");
    assert_masked(log, "0123456789abcdefghij~ and 0123456789", "***~ and 0123456789");
    log_free(log);
}

static void fill(char *text, int length)
{
    for (int i = 0; i < length; i++)
        text[i] = (char)g_test_rand_int_range('a', 'c');
    text[length] = '\0';
}

/* What is left of a text is exactly the bytes that no secret covers. */
static void test_random_secrets()
{
    for (int round = 0; round < 500; round++) {
        struct log *log = log_new(CAUCUS_INFO, nullptr, nullptr);
        char text[41], left[41], secret[9];
        fill(text, sizeof text - 1);
        memcpy(left, text, sizeof left);
        for (int i = 0; i < 6; i++) {
            fill(secret, g_test_rand_int_range(4, sizeof secret));
            log_hide(log, secret);
            for (const char *at = text; (at = strstr(at, secret)); at++)
                memset(left + (at - text), '*', strlen(secret));
        }
        g_autofree char *masked = log_mask(log, text);
        g_autoptr(GString) actual = g_string_new(masked), expected = g_string_new(left);
        g_string_replace(actual, "*", "", 0);
        g_string_replace(expected, "*", "", 0);
        g_assert_cmpstr(actual->str, ==, expected->str);
        log_free(log);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/log/secrets-within-secrets", test_secrets_within_secrets);
    g_test_add_func("/log/secret-cut-short", test_secret_cut_short);
    g_test_add_func("/log/random-secrets", test_random_secrets);
    return g_test_run();
}
