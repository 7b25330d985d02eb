/* A model's streamed answer, whole and a byte at a time. */
#include "fuzz.h"
#include "llm/chat_stream.h"

static json_t *read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
    struct chat_stream *stream = chat_stream_new(SIZE_MAX);
    for (size_t at = 0; at < size; at += piece)
        chat_stream_feed(stream, (const char *)data + at, piece);
    json_t *reply = chat_stream_finish(stream, nullptr);
    chat_stream_free(stream);
    return reply;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *whole = read_in_pieces(data, size, size);
    json_auto_t *bytewise = read_in_pieces(data, size, 1);
    g_assert_true(whole ? json_equal(whole, bytewise) : !bytewise);
    return 0;
}
