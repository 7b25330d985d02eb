#include "net/redis_parser.h"

#include <string.h>

#include "core/error.h"

enum {
    /* hiredis moves all that it holds after each KiB that it parses, so it is fed little. */
    SLICE_BYTES = 8 * 1024,
    KEPT_BUFFER_BYTES = 512 * 1024,
    LONGEST_LINE = 64 * 1024,
    MOST_ELEMENTS = 64 * 1024,
};

#if HIREDIS_MAJOR == 0
typedef int element_count;
#define CURRENT_TASK(reader) (&(reader)->rstack[(reader)->ridx])
#else
typedef size_t element_count;
#define CURRENT_TASK(reader) ((reader)->task[(reader)->ridx])
#endif

struct redis_parser {
    redisReader *reader;
    size_t string_limit;
    size_t fed;  /* since the last whole reply */
    size_t skip; /* what is still to come of a string that is too long */
    const redisReplyObjectFunctions *stock;
    redisReplyObjectFunctions bounded;
    bool overlong;
};

/* hiredis would make room for any number of elements that an array claims to have. */
static void *create_array(const redisReadTask *task, element_count elements)
{
    struct redis_parser *parser = task->privdata;
    parser->overlong = elements > MOST_ELEMENTS;
    return parser->overlong ? nullptr : parser->stock->createArray(task, elements);
}

struct redis_parser *redis_parser_new(size_t string_limit)
{
    struct redis_parser *parser = g_new(struct redis_parser, 1);
    *parser = (struct redis_parser){.reader = redisReaderCreate(), .string_limit = string_limit};
    parser->stock = parser->reader->fn;
    parser->bounded = *parser->stock;
    parser->bounded.createArray = create_array;
    parser->reader->fn = &parser->bounded;
    parser->reader->privdata = parser;
    parser->reader->maxbuf = KEPT_BUFFER_BYTES;
    return parser;
}

void redis_parser_free(struct redis_parser *parser)
{
    if (!parser)
        return;
    redisReaderFree(parser->reader);
    g_free(parser);
}

/* hiredis would hold a string of any length. While it waits for the rest of one, its cursor rests
 * on the line that gives the length: sets `length` and returns that line's size, or else 0. */
static size_t awaited_string(const redisReader *reader, size_t *length)
{
    if (reader->ridx < 0 || CURRENT_TASK(reader)->type != REDIS_REPLY_STRING)
        return 0;
    const char *line = reader->buf + reader->pos;
    char *end;
    *length = g_ascii_strtoull(line, &end, 10);
    return g_str_has_prefix(end, "\r\n") ? (size_t)(end - line) + strlen("\r\n") : 0;
}

/* Makes the string that the reader awaits a nil if it is too long, and says whether it did. */
static bool pass_over(struct redis_parser *parser)
{
    redisReader *reader = parser->reader;
    size_t length, line = awaited_string(reader, &length);
    if (!line || length <= parser->string_limit)
        return false;
    parser->skip = line + length + strlen("\r\n") - (reader->len - reader->pos);
    reader->pos = reader->len;
    redisReaderFeed(reader, "-1\r\n", strlen("-1\r\n"));
    return true;
}

static bool within_bounds(const struct redis_parser *parser)
{
    const redisReader *reader = parser->reader;
    size_t length;
    return parser->fed <= parser->string_limit + LONGEST_LINE &&
           (reader->len - reader->pos <= LONGEST_LINE || awaited_string(reader, &length));
}

static bool visit_replies(struct redis_parser *parser, redis_visitor *visit, void *context,
                          struct caucus_error *error)
{
    for (void *reply; redisReaderGetReply(parser->reader, &reply) == REDIS_OK;) {
        if (reply) {
            parser->fed = 0;
            bool go_on = visit(context, reply, error);
            freeReplyObject(reply);
            if (!go_on)
                return false;
        } else if (!pass_over(parser)) {
            return within_bounds(parser) || fail(error, CAUCUS_TOO_LARGE, "a reply is too large");
        }
    }
    if (parser->overlong)
        return fail(error, CAUCUS_TOO_LARGE, "a reply has too many elements");
    return fail(error, CAUCUS_BAD_REPLY, "the server does not answer as Redis does (%s)",
                parser->reader->errstr);
}

bool redis_parse(struct redis_parser *parser, const char *data, size_t length, redis_visitor *visit,
                 void *context, struct caucus_error *error)
{
    for (size_t step; length; data += step, length -= step) {
        step = MIN(length, parser->skip ? parser->skip : SLICE_BYTES);
        if (parser->skip) {
            parser->skip -= step;
            continue;
        }
        parser->fed += step;
        redisReaderFeed(parser->reader, data, step);
        if (!visit_replies(parser, visit, context, error))
            return false;
    }
    return true;
}
