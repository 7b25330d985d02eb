#include "net/nats_parser.h"

#include <string.h>

#include "core/bounds.h"
#include "core/error.h"

#define HEADER_VERSION "NATS/1.0"

enum {
    LONGEST_LINE = MEBIBYTE,
    LARGEST_MESSAGE = 128 * MEBIBYTE, /* twice what a server allows unless it is forced */
    MOST_WORDS = 6,
};

struct span {
    char *start, *end;
};

enum progress { WHOLE, PARTIAL, MALFORMED };

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool is(struct span word, const char *text)
{
    return length_of(word) == strlen(text) && memcmp(word.start, text, strlen(text)) == 0;
}

static char *terminated(struct span span)
{
    *span.end = '\0';
    return span.start;
}

static struct span trimmed(struct span span)
{
    while (span.start < span.end && g_ascii_isspace(*span.start))
        span.start++;
    while (span.start < span.end && g_ascii_isspace(span.end[-1]))
        span.end--;
    return span;
}

/* Removes what comes before the first `separator`, and that too if there is one. */
static struct span cut(struct span *rest, char separator)
{
    char *found = memchr(rest->start, separator, length_of(*rest));
    struct span first = {rest->start, found ? found : rest->end};
    rest->start = found ? found + 1 : rest->end;
    return first;
}

static bool read_number(struct span word, size_t most, size_t *number)
{
    *number = 0;
    for (const char *at = word.start; at < word.end; at++) {
        if (!g_ascii_isdigit(*at) || *number > most / 10)
            return false;
        *number = *number * 10 + (size_t)(*at - '0');
    }
    return *number <= most;
}

static char *put_text(char *out, const char *text, size_t length)
{
    length = strnlen(text, length);
    memmove(out, text, length);
    out[length] = '\0';
    return out + length + 1;
}

/* Rewrites the block, in place, as nats_message has it. The server passes on whatever a publisher
 * wrote here, so a line that is no header is skipped. */
static void read_headers(struct span block, struct nats_message *message)
{
    char *out = block.start;
    message->headers = out;
    struct span first = trimmed(cut(&block, '\n'));
    size_t status;
    if (is(cut(&first, ' '), HEADER_VERSION) && read_number(cut(&first, ' '), 999, &status) &&
        status >= 100) {
        message->status = (int)status;
        if (length_of(first)) /* the name is shorter than the two words that it overwrites */
            out = put_text(g_stpcpy(out, "Description") + 1, first.start, length_of(first));
    }
    while (length_of(block)) {
        struct span line = cut(&block, '\n'), name = cut(&line, ':'), value = trimmed(line);
        if (name.end < line.end && line.end < block.end)
            out =
                put_text(put_text(out, name.start, length_of(name)), value.start, length_of(value));
    }
    message->headers_length = (size_t)(out - message->headers);
}

/* `line` is: subject, subscription, [reply], [size of the headers], size of it all. Nothing is
 * changed until the message is whole. */
static enum progress read_message(struct span line, bool has_headers, struct span *rest,
                                  struct nats_operation *operation)
{
    struct span words[MOST_WORDS];
    size_t count = 0, fewest = has_headers ? 4 : 3, size, header_size = 0;
    for (struct span *word = words; word < words + MOST_WORDS; word++) {
        while (length_of(line) && *line.start == ' ')
            line.start++;
        *word = cut(&line, ' ');
        count += length_of(*word) > 0;
    }
    if (count < fewest || count > fewest + 1 ||
        !read_number(words[1], G_MAXSSIZE, &operation->subscription) ||
        !read_number(words[count - 1], LARGEST_MESSAGE, &size) ||
        (has_headers && !read_number(words[count - 2], size, &header_size)))
        return MALFORMED;
    if (length_of(*rest) < size + strlen("\r\n"))
        return PARTIAL;
    struct span data = {rest->start + header_size, rest->start + size};
    if (memcmp(data.end, "\r\n", 2) != 0)
        return MALFORMED;
    operation->verb = NATS_MSG;
    operation->message =
        (struct nats_message){.subject = terminated(words[0]),
                              .reply = count > fewest ? terminated(words[2]) : NULL,
                              .data = terminated(data),
                              .length = length_of(data)};
    if (header_size)
        read_headers((struct span){rest->start, data.start}, &operation->message);
    rest->start = data.end + strlen("\r\n");
    return WHOLE;
}

static enum progress read_operation(struct span *rest, struct nats_operation *operation)
{
    static const char *const names[] = {[NATS_INFO] = "INFO",
                                        [NATS_MSG] = "MSG",
                                        [NATS_PING] = "PING",
                                        [NATS_PONG] = "PONG",
                                        [NATS_ERR] = "-ERR"};
    struct span line = cut(rest, '\n');
    if (line.end == rest->end)
        return length_of(line) > LONGEST_LINE ? MALFORMED : PARTIAL;
    line = trimmed(line);
    struct span name = cut(&line, ' ');
    if (is(name, "MSG") || is(name, "HMSG"))
        return read_message(line, *name.start == 'H', rest, operation);
    for (size_t verb = 0; verb < G_N_ELEMENTS(names); verb++)
        if (is(name, names[verb])) {
            *operation = (struct nats_operation){(enum nats_verb)verb, .text = terminated(line)};
            return WHOLE;
        }
    return MALFORMED;
}

bool nats_parse(GString *input, nats_operator *take, void *context, struct caucus_error *error)
{
    for (struct span rest = {input->str, input->str + input->len};;) {
        struct nats_operation operation;
        gssize taken = rest.start - input->str;
        enum progress progress = read_operation(&rest, &operation);
        if (progress == MALFORMED)
            return fail(error, CAUCUS_BAD_REPLY, "the server does not speak NATS");
        if (progress == PARTIAL) {
            g_string_erase(input, 0, taken);
            return true;
        }
        if (!take(context, &operation, error))
            return false;
    }
}
