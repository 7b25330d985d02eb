#include <string.h>

#include <glib.h>

#include "net/redis_parser.h"

enum { LIMIT = 10000 };

static bool collect(void *payloads, const redisReply *reply, struct caucus_error *)
{
    g_assert_cmpuint(reply->elements, ==, 2);
    const redisReply *payload = reply->element[1];
    g_ptr_array_add(payloads, payload->str ? g_bytes_new(payload->str, payload->len) : nullptr);
    return true;
}

static GPtrArray *new_payloads()
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

/* Made of the protocol's own punctuation, and often within a byte or two of the limit. */
static GBytes *random_payload(GRand *random)
{
    size_t length = (size_t)(g_rand_boolean(random) ? g_rand_int_range(random, LIMIT - 2, LIMIT + 3)
                                                    : g_rand_int_range(random, 0, 3 * LIMIT));
    char *data = g_malloc(length + 1);
    for (size_t i = 0; i < length; i++)
        data[i] = "\r\n$*1\0"[g_rand_int_range(random, 0, 6)];
    return g_bytes_new_take(data, length);
}

static void check_stream(GRand *random, int longest_piece)
{
    g_autoptr(GPtrArray) sent = new_payloads();
    g_autoptr(GPtrArray) received = new_payloads();
    g_autoptr(GString) wire = g_string_new(nullptr);
    for (int i = 0; i < 10; i++) {
        g_ptr_array_add(sent, random_payload(random));
        size_t length;
        const char *data = g_bytes_get_data(sent->pdata[i], &length);
        g_string_append_printf(wire, "*2\r\n$1\r\nc\r\n$%zu\r\n", length);
        g_string_append_len(wire, data, (gssize)length);
        g_string_append(wire, "\r\n");
    }

    struct redis_parser *parser = redis_parser_new(LIMIT);
    for (size_t at = 0, piece; at < wire->len; at += piece) {
        piece = (size_t)g_rand_int_range(random, 1, longest_piece + 1);
        piece = MIN(piece, wire->len - at);
        g_assert_true(redis_parse(parser, wire->str + at, piece, collect, received, nullptr));
    }
    redis_parser_free(parser);

    g_assert_cmpuint(received->len, ==, sent->len);
    for (unsigned i = 0; i < sent->len; i++)
        if (g_bytes_get_size(sent->pdata[i]) > LIMIT)
            g_assert_null(received->pdata[i]);
        else
            g_assert_true(g_bytes_equal(sent->pdata[i], received->pdata[i]));
}

static void only_long_strings_are_lost_however_the_bytes_arrive()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int longest_piece = 1; longest_piece < 1000000; longest_piece *= 3)
        check_stream(random, longest_piece);
}

static enum caucus_code refusal_of(const char *start, const char *filler)
{
    g_autoptr(GString) wire = g_string_new(start);
    while (wire->len < 200000)
        g_string_append(wire, filler);
    struct caucus_error error;
    struct redis_parser *parser = redis_parser_new(LIMIT);
    g_assert_false(redis_parse(parser, wire->str, wire->len, collect, nullptr, &error));
    redis_parser_free(parser);
    return error.code;
}

static void junk_and_endless_replies_are_refused()
{
    g_assert_cmpint(refusal_of("HTTP/1.1 400\r\n", " "), ==, CAUCUS_BAD_REPLY);
    g_assert_cmpint(refusal_of("+", "x"), ==, CAUCUS_TOO_LARGE);
    g_assert_cmpint(refusal_of("*291929192\r\n", "?"), ==, CAUCUS_TOO_LARGE);
    g_assert_cmpint(refusal_of("*60000\r\n", ":1\r\n"), ==, CAUCUS_TOO_LARGE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/redis_parser/long_strings",
                    only_long_strings_are_lost_however_the_bytes_arrive);
    g_test_add_func("/redis_parser/junk", junk_and_endless_replies_are_refused);
    return g_test_run();
}
