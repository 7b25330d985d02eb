#include <string.h>

#include "core/json.h"
#include "llm/chat_stream.h"

enum { ROUNDS = 500, SEED = 11 };

static const char *const words[] = {"a", " ", "\n", "\r\n", "data:", "é", "🗳", "\"", "[DONE]"};

static void append_event(GString *body, const char *text, const char *line_end)
{
    json_auto_t *chunk = json_pack("{s:[{s:{s:s}}]}", "choices", "delta", "content", text);
    g_string_append(body, "data: ");
    json_write(body, chunk);
    g_string_append_printf(body, "%s%s", line_end, line_end);
}

static json_t *feed_in_pieces(GRand *random, const GString *body, size_t length,
                              struct caucus_error *error)
{
    struct chat_stream *stream = chat_stream_new(G_MAXSIZE);
    for (size_t at = 0, piece; at < length; at += piece) {
        piece = (size_t)g_rand_int_range(random, 1, 40);
        chat_stream_feed(stream, body->str + at, MIN(piece, length - at));
    }
    json_t *reply = chat_stream_finish(stream, error);
    chat_stream_free(stream);
    return reply;
}

static void test_any_pieces_give_the_text_and_any_cut_an_error()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int round = 0; round < ROUNDS; round++) {
        const char *line_end = (const char *[]){"\n", "\r\n", "\r"}[round % 3];
        g_autoptr(GString) text = g_string_new(nullptr);
        g_autoptr(GString) body = g_string_new(round % 2 ? "\xef\xbb\xbf" : "");
        for (int left = g_rand_int_range(random, 1, 20); left > 0; left--) {
            const char *word = words[g_rand_int_range(random, 0, G_N_ELEMENTS(words))];
            g_string_append(text, word);
            append_event(body, word, line_end);
        }
        size_t cut = (size_t)g_rand_int_range(random, 0, (int)body->len);
        g_string_append_printf(body, "data: [DONE]%s%s", line_end, line_end);

        struct caucus_error error;
        json_auto_t *reply = feed_in_pieces(random, body, body->len, &error);
        const json_t *choice = json_array_get(json_object_get(reply, "choices"), 0);
        g_assert_cmpstr(json_text_at(json_object_get(choice, "message"), "content"), ==, text->str);
        g_assert_null(feed_in_pieces(random, body, cut, &error));
        g_assert_cmpint(error.code, ==, CAUCUS_UNREACHABLE);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/chat stream/any pieces give the text, and any cut an error",
                    test_any_pieces_give_the_text_and_any_cut_an_error);
    return g_test_run();
}
