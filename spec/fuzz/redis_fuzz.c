/* Redis's bytes must give the same replies however they are cut up. A '~' stands for a long run, so
 * that strings reach the parser's limit. */
#include "fuzz.h"
#include "net/redis_parser.h"

enum { STRING_LIMIT = 8192, RUN_BYTES = 4096, MOST_BYTES = 8 * RUN_BYTES };

static bool describe(void *out, const redisReply *reply, struct caucus_error *error)
{
    g_string_append_printf(out, "%d %lld %zu ", reply->type, reply->integer, reply->elements);
    if (reply->str)
        g_string_append_len(out, reply->str, (gssize)reply->len);
    for (size_t i = 0; i < reply->elements; i++)
        describe(out, reply->element[i], error);
    return true;
}

static bool parse(const GString *wire, size_t piece, GString *out)
{
    struct redis_parser *parser = redis_parser_new(STRING_LIMIT);
    struct caucus_error error;
    bool valid = true;
    for (size_t at = 0; valid && at < wire->len; at += piece)
        valid =
            redis_parse(parser, wire->str + at, MIN(piece, wire->len - at), describe, out, &error);
    redis_parser_free(parser);
    return valid;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) wire = g_string_new(nullptr);
    for (size_t i = 0; i < size && wire->len < MOST_BYTES; i++) {
        size_t count = data[i] == '~' ? RUN_BYTES : 1;
        g_string_set_size(wire, wire->len + count);
        memset(wire->str + wire->len - count, data[i], count);
    }
    g_autoptr(GString) whole = g_string_new(nullptr);
    g_autoptr(GString) cut = g_string_new(nullptr);
    if (parse(wire, wire->len, whole) && parse(wire, 1 + size % 7 + wire->len / 64, cut))
        g_assert_true(g_string_equal(whole, cut));
    return 0;
}
