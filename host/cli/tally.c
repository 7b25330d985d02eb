/* caucus tally: counts the ballots in a file. */
#include <string.h>

#include "cli/console.h"
#include "cli/io.h"
#include "cli/report_view.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "tally/ballot_file.h"
#include "tally/tally.h"

struct tally_options {
    char *rule;
    unsigned seats;
    bool json;
};

static const struct option options[] = {
    {"rule", OPTION_TEXT, offsetof(struct tally_options, rule), "NAME",
     .help = "plurality, approval, score, borda, instant-runoff, copeland, minimax, schulze, "
             "ranked-pairs or stv"},
    {"seats", OPTION_COUNT, offsetof(struct tally_options, seats), "N",
     .help = "Seats for stv to fill (a report's, or 1)"},
    {"json", OPTION_SWITCH, offsetof(struct tally_options, json), nullptr,
     .help = "Print the result as JSON"},
    {},
};

static bool read_text(struct ballot_file *file, const char *text, struct caucus_error *error)
{
    char first = text[strspn(text, " \t\r\n")];
    if (!first)
        return fail(error, CAUCUS_INVALID, "it is empty");
    if (first != '{' && first != '[')
        return ballot_file_read_preflib(file, text, error);
    json_auto_t *document = json_parse(text, strlen(text), error);
    return document && ballot_file_read_json(file, document, error);
}

static bool read_file(struct ballot_file *file, const char *path, struct caucus_error *error)
{
    g_autofree char *text = cli_read_text(path, error);
    return text && (read_text(file, text, error) ||
                    fail(error, error->code, "%s: %s", path, error->message));
}

/* A report in which no vote suits the rule was made under another kind of rule. */
static bool check_readable(const struct ballots *ballots, struct caucus_error *error)
{
    const char *reason = json_text_at(json_array_get(ballots->spoiled, 0), "reason");
    return !reason || ballots->list->len > 0 ||
           fail(error, CAUCUS_INVALID, "%s can count none of these ballots; the first: %s",
                ballots->rule->name, reason);
}

static json_t *count(struct ballot_file *file, const char *path, double seats,
                     struct caucus_error *error)
{
    const struct rule *rule = file->ballots->rule;
    if (!read_file(file, path, error) || !check_readable(file->ballots, error))
        return nullptr;
    if (seats == 0)
        seats = file->seats && rule->fills_seats ? json_number_value(file->seats) : 1;
    if (!rule_check_seats(rule, seats, error))
        return nullptr;
    json_t *result = tally_count(file->ballots, (unsigned)seats);
    if (file->labels)
        json_object_set(result, "labels", file->labels);
    return result;
}

/* For people */

static void append_ids(GString *out, const json_t *object, const char *key)
{
    const json_t *ids = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        g_string_append_printf(out, i ? ", " : "; %s ", key);
        text_append_printable(out, json_string_value(json_array_get(ids, i)));
    }
}

static void append_round(GString *out, const json_t *round, size_t number)
{
    g_string_append_printf(out, "Round %zu:", number);
    const char *id, *separator = " ";
    json_t *votes;
    json_object_foreach(json_object_get(round, "tally"), id, votes) {
        text_append_printable(g_string_append(out, separator), id);
        g_string_append_printf(out, " has %.15g", json_number_value(votes));
        separator = ", ";
    }
    append_ids(out, round, "tied");
    append_ids(out, round, "eliminated");
    append_ids(out, round, "elected");
    append_ids(out, round, "transferred");
    g_string_append_c(out, '\n');
}

static void append_warnings(GString *out, const json_t *result)
{
    const json_t *spoiled = json_object_get(result, "spoiled");
    if (json_array_size(spoiled) > 0)
        g_string_append_printf(out, "Spoiled, and left out: %zu. --json gives the reasons.\n",
                               json_array_size(spoiled));
    if (json_is_false(json_object_get(result, "exhaustive")))
        g_string_append(out, "There were too many ties to try every order; others may tie too.\n");
}

static enum exit_code print_result(const json_t *result)
{
    g_autoptr(GString) out = g_string_new(nullptr);
    g_string_append_printf(out, "%s, over %.15g votes", json_text_at(result, "rule"),
                           json_number_value(json_object_get(result, "total")));
    if (json_object_get(result, "quota"))
        g_string_append_printf(out, "; seats %g; quota %.15g",
                               json_number_value(json_object_get(result, "seats")),
                               json_number_value(json_object_get(result, "quota")));
    append_ids(out, result, "tied");
    g_string_append(out, "\n\n");
    const json_t *rounds = json_object_get(result, "rounds");
    for (size_t i = 0; i < json_array_size(rounds); i++)
        append_round(out, json_array_get(rounds, i), i + 1);
    g_string_append(out, rounds ? "\n" : "");
    report_append_count(out, json_object_get(result, "tally"), json_object_get(result, "winners"),
                        json_object_get(result, "labels"), console_has_colour(stdout));
    append_warnings(out, result);
    return cli_print(out);
}

static enum exit_code run(struct invocation *invocation)
{
    const struct tally_options *chosen = invocation->options;
    if (invocation->arguments->len != 1 || !chosen->rule)
        return cli_usage_error(invocation, "give one file of ballots, and --rule");
    struct caucus_error error;
    const struct rule *rule = rule_find(chosen->rule, &error);
    if (!rule)
        return cli_failure(&error);

    struct ballot_file file = {.ballots = ballots_new(rule)};
    json_auto_t *result = count(&file, invocation->arguments->pdata[0], chosen->seats, &error);
    ballots_free(file.ballots);
    json_decref(file.labels);
    json_decref(file.seats);
    if (!result)
        return cli_failure(&error);
    return chosen->json ? cli_print_json(result) : print_result(result);
}

const struct command tally_command = {
    .name = "tally",
    .usage = "FILE --rule NAME [--seats N] [--json]",
    .summary = "Count the ballots in a PrefLib file or a saved report",
    .options = options,
    .options_size = sizeof(struct tally_options),
    .run = run,
};
