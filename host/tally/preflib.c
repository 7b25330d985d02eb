/* Ballots from PrefLib's formats: "# KEY: value" headers, then lines such as "3: 2,{1,4},5". */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/json.h"
#include "tally/ballot_file.h"

/* Past every limit, and short of overflow. */
constexpr int64_t HUGE_NUMBER = 100'000'000'000'000'000;

enum { COMMON_NUMBERS = 1024 };

struct reader {
    struct ballot_file *file;
    const char *at, *end; /* what is left of the line */
    bool categories;      /* the places of a line are grades, such as approved and not */
    int64_t stated_options, stated_voters, voters; /* the first two are -1 until given */
    uint16_t options[COMMON_NUMBERS];              /* by number, plus 1: saves hashing an id */
    struct caucus_error *error;
};

/* Pieces of a line. Each passes over the spaces before it. */

static bool at_end(struct reader *reader)
{
    for (;;) {
        if (*reader->at == ' ' || *reader->at == '\t')
            reader->at++;
        else if (reader->at[0] == '\xC2' && reader->at[1] == '\xA0') /* a no-break space */
            reader->at += 2;
        else
            return reader->at == reader->end;
    }
}

static bool take(struct reader *reader, char sign)
{
    bool found = !at_end(reader) && *reader->at == sign;
    reader->at += found;
    return found;
}

/* In any case and spacing. Takes nothing unless all of `words` is there. */
static bool take_words(struct reader *reader, const char *words)
{
    const char *start = reader->at;
    for (; *words; words++) {
        if (*words != ' ' && !take(reader, *words) && !take(reader, g_ascii_tolower(*words))) {
            reader->at = start;
            return false;
        }
    }
    return true;
}

static bool expected(struct reader *reader, const char *what)
{
    if (at_end(reader))
        return fail(reader->error, CAUCUS_INVALID, "expected %s, but the line ends", what);
    return fail(reader->error, CAUCUS_INVALID, "expected %s, not '%.*s'", what,
                (int)MIN(reader->end - reader->at, 20), reader->at);
}

static bool read_number(struct reader *reader, const char *what, int64_t *number)
{
    *number = 0;
    if (at_end(reader) || !g_ascii_isdigit(*reader->at))
        return expected(reader, what);
    for (; reader->at < reader->end && g_ascii_isdigit(*reader->at); reader->at++) {
        *number = *number * 10 + (*reader->at - '0');
        if (*number >= HUGE_NUMBER)
            return fail(reader->error, CAUCUS_INVALID, "%s is too large", what);
    }
    return true;
}

/* Headers */

static bool read_name(struct reader *reader)
{
    int64_t number;
    if (!read_number(reader, "an option's number", &number))
        return false;
    if (!take(reader, ':'))
        return expected(reader, "':' and the option's name");
    g_autofree char *id = g_strdup_printf("%" PRId64, number);
    at_end(reader);
    g_autofree char *name = g_strndup(reader->at, (size_t)(reader->end - reader->at));
    json_object_set_new(reader->file->labels, id, json_lossy_string(g_strstrip(name)));
    reader->file->ballots->closed = true;
    return ballots_add_option(reader->file->ballots, id, strlen(id), reader->error);
}

static bool read_stated(struct reader *reader, int64_t *number)
{
    return at_end(reader) || (read_number(reader, "a number", number) &&
                              (at_end(reader) || expected(reader, "only a number")));
}

static bool read_header(struct reader *reader)
{
    if (take_words(reader, "ALTERNATIVE NAME"))
        return read_name(reader);
    if (take_words(reader, "NUMBER ALTERNATIVES:"))
        return read_stated(reader, &reader->stated_options);
    if (take_words(reader, "NUMBER VOTERS:"))
        return read_stated(reader, &reader->stated_voters);
    reader->categories |= take_words(reader, "DATA TYPE: CAT");
    return true;
}

/* Ballots */

static unsigned option_numbered(struct reader *reader, int64_t number)
{
    if (number < COMMON_NUMBERS && reader->options[number])
        return reader->options[number] - 1U;
    char id[24];
    int length = g_snprintf(id, sizeof id, "%" PRId64, number);
    unsigned option = ballot_option(reader->file->ballots, id, (size_t)length);
    if (number < COMMON_NUMBERS && option != NO_OPTION)
        reader->options[number] = (uint16_t)(option + 1);
    return option;
}

/* One option, or any number of them in braces. */
static bool read_place(struct reader *reader, bool counts)
{
    bool group = take(reader, '{'), level = false;
    if (group && take(reader, '}'))
        return true;
    do {
        int64_t number;
        if (!read_number(reader, "an option's number", &number))
            return false;
        unsigned option = option_numbered(reader, number);
        if (counts)
            ballot_mark(reader->file->ballots, option, level);
        level = true;
    } while (group && take(reader, ','));
    return !group || take(reader, '}') || expected(reader, "',' or '}'");
}

static bool read_ballot(struct reader *reader)
{
    struct ballots *ballots = reader->file->ballots;
    bool approval = reader->categories && rule_reads(ballots->rule, FIELD_APPROVED);
    int64_t voters;
    if (!read_number(reader, "a number of voters, as in '3: 2,1'", &voters))
        return false;
    if (!take(reader, ':'))
        return expected(reader, "':' after the number of voters");
    if (!approval && !rule_reads(ballots->rule, FIELD_RANKING))
        return fail(reader->error, CAUCUS_INVALID, "this is a ranking, which %s cannot count",
                    ballots->rule->name);
    for (bool first = true; !at_end(reader); first = false) {
        if (!first && !take(reader, ','))
            return expected(reader, "','");
        if (!read_place(reader, first || !approval))
            return false;
    }
    reader->voters += voters;
    return ballot_end(ballots, (double)voters, reader->error);
}

/* The file */

/* The headers' figures are how a file that was cut short shows. */
static bool check_whole(const struct reader *reader)
{
    const struct ballots *ballots = reader->file->ballots;
    if (reader->stated_voters >= 0 && reader->stated_voters != reader->voters)
        return fail(reader->error, CAUCUS_INVALID,
                    "NUMBER VOTERS is %" PRId64 ", but the lines add up to %" PRId64,
                    reader->stated_voters, reader->voters);
    if (reader->stated_options >= 0 && reader->stated_options != ballots->ids->len)
        return fail(reader->error, CAUCUS_INVALID,
                    "NUMBER ALTERNATIVES is %" PRId64 ", but the file names %u",
                    reader->stated_options, ballots->ids->len);
    return true;
}

bool ballot_file_read_preflib(struct ballot_file *file, const char *text,
                              struct caucus_error *error)
{
    struct reader reader = {file, .stated_options = -1, .stated_voters = -1, .error = error};
    file->labels = json_object();
    for (size_t line = 1; *text; line++) {
        reader.at = text;
        reader.end = text + strcspn(text, "\r\n");
        if (!at_end(&reader) && !(take(&reader, '#') ? read_header(&reader) : read_ballot(&reader)))
            return fail(error, error->code, "line %zu: %s", line, error->message);
        text = reader.end + (*reader.end == '\r');
        text += *text == '\n';
    }
    return check_whole(&reader);
}
