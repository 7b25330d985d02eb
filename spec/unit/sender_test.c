#include <string.h>

#include "core/clock.h"
#include "fabric/sender.h"

/* The example of the protocol notes, which was signed with libsodium. */
#define SUBJECT "agents.prompt.tides.harbor.main"
#define PAYLOAD "{\"prompt\":\"High tide?\"}"
#define HEADER                                                                                     \
    "{\"v\":1,\"account\":\"HARBOR\","                                                             \
    "\"user\":\"UA3DEACNOHNYJPGNLJJ5JMMKKDSYZU7ENYZVEV7WNAIWKU3XYBCCH7P3\",\"sub\":\"" SUBJECT     \
    "\",\"ts\":\"2026-11-05T09:30:00Z\",\"nonce\":\"n0nce-0001\",\"sig\":\"uJxr6Q5Jk0fadDzAKOIi1-" \
    "HBbe_4d93DEBk-da-QJ74M4F7LGlVi0v1zZFAv9sqjnmMX5m7S8P2SlBj59wqtAQ\"}"

static bool verifies(const char *header, struct nonces *nonces, double age)
{
    double signed_at;
    g_assert_true(clock_parse("2026-11-05T09:30:00Z", &signed_at));
    struct signed_message message = {header, SUBJECT, PAYLOAD, strlen(PAYLOAD)};
    json_auto_t *sender = nullptr;
    return sender_check(&message, nonces, signed_at + age, &sender, nullptr) &&
           sender_is_verified(sender);
}

static void a_signature_is_good_once_within_its_window()
{
    struct nonces nonces = {};
    g_assert_false(verifies(HEADER, &nonces, -31));
    g_assert_false(verifies(HEADER, &nonces, 31));
    g_assert_true(verifies(HEADER, &nonces, -30));
    g_assert_false(verifies(HEADER, &nonces, 30));
    nonces_clear(&nonces);
}

/* Not the last digit of the signature, which has four bits to spare. */
static void no_other_header_verifies()
{
    struct nonces nonces = {};
    for (size_t at = 0; at < strlen(HEADER) - strlen("Q\"}"); at++) {
        char header[] = HEADER;
        header[at] = (char)g_test_rand_int_range('!', 256);
        if (header[at] != HEADER[at])
            g_assert_false(verifies(header, &nonces, 0));
    }
    nonces_clear(&nonces);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/sender/window", a_signature_is_good_once_within_its_window);
    g_test_add_func("/sender/altered", no_other_header_verifies);
    return g_test_run();
}
