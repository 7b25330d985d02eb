#include <string.h>

#include "core/encoding.h"
#include "net/nkey.h"

/* The registration example of the protocol notes, which was made with libsodium. */
static void a_signature_from_elsewhere_verifies()
{
    const char *user = "UA3DEACNOHNYJPGNLJJ5JMMKKDSYZU7ENYZVEV7WNAIWKU3XYBCCH7P3";
    const char *text = "5ABF-2Y9FIADe-mzRVd6m5_OlJ5htQJ6PoucEdZyFB5MqKGrcJrANH6dOBi2RfV1z0MinSJGQ1"
                       "ttX8l0cpf0Bw";
    g_autoptr(GBytes) signature = base64url_decode(text, strlen(text));
    g_autofree char *lines = g_strdup_printf(
        "AGENT-ID-V1\n%s\nHARBOR\ntides\nharbor\nagents.prompt.tides.harbor.main\n", user);
    const unsigned char *bytes = g_bytes_get_data(signature, nullptr);
    g_assert_true(nkey_verify(user, lines, strlen(lines), bytes));
    g_assert_false(nkey_verify(user, lines, strlen(lines) - 1, bytes));
}

static void a_seed_gives_back_its_key_and_a_slip_is_caught()
{
    for (int round = 0; round < 20; round++) {
        struct nkey *key = nkey_generate();
        char *seed = nkey_seed(key);
        struct nkey *again = nkey_from_seed(seed);
        g_assert_cmpstr(nkey_public(again), ==, nkey_public(key));
        g_assert_true(nkey_is_public(nkey_public(key), NKEY_USER));
        g_assert_false(nkey_is_public(nkey_public(key), NKEY_ACCOUNT));

        unsigned char signature[NKEY_SIGNATURE_BYTES];
        nkey_sign(again, "x", 1, signature);
        g_assert_true(nkey_verify(nkey_public(key), "x", 1, signature));

        char *slip = seed + g_test_rand_int_range(0, (int)strlen(seed));
        *slip = *slip == 'A' ? 'B' : 'A';
        g_assert_null(nkey_from_seed(seed));
        secret_free(seed);
        nkey_free(again);
        nkey_free(key);
    }
}

static void base64url_round_trips()
{
    unsigned char bytes[64];
    for (size_t length = 0; length < sizeof bytes; length++) {
        g_autofree char *text = base64url_encode(bytes, length);
        g_autoptr(GBytes) back = base64url_decode(text, strlen(text));
        g_assert_cmpmem(g_bytes_get_data(back, nullptr), g_bytes_get_size(back), bytes, length);
        bytes[length] = (unsigned char)g_test_rand_int();
    }
    g_assert_null(base64url_decode("ab+c", 4));
    g_assert_null(base64url_decode("abcde", 5));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/nkey/foreign", a_signature_from_elsewhere_verifies);
    g_test_add_func("/nkey/seeds", a_seed_gives_back_its_key_and_a_slip_is_caught);
    g_test_add_func("/nkey/base64url", base64url_round_trips);
    return g_test_run();
}
