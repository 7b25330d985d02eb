#include "cli/report_view.h"

#include <math.h>
#include <string.h>

#include "core/json.h"
#include "core/text.h"

enum { BAR_WIDTH = 30, MAX_ROWS = 30, MAX_CELL = 72 };

#define WINNING "\033[1;32m"
#define PLAIN "\033[0m"

struct row {
    char *name, *text;
    double number;
    bool won;
};

static void clear_row(void *data)
{
    struct row *row = data;
    g_free(row->name);
    g_free(row->text);
}

static GArray *no_rows()
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_array_set_clear_func(rows, clear_row);
    return rows;
}

/* Printable, and short. The caller frees it. */
static char *cell(const char *text)
{
    GString *out = g_string_new(nullptr);
    text_append_printable(out, text ? text : "?");
    if (g_utf8_strlen(out->str, -1) > MAX_CELL) {
        g_string_truncate(out, (size_t)(g_utf8_offset_to_pointer(out->str, MAX_CELL) - out->str));
        g_string_append(out, "…");
    }
    return g_string_free(out, FALSE);
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(letter) ? 0 : 1 + g_unichar_iswide(letter);
    }
    return width;
}

/* `rows` are the first of `total`. */
static void append_rows(GString *out, const GArray *rows, size_t total, bool colour)
{
    const struct row *row = (const struct row *)rows->data;
    unsigned shown = MIN(rows->len, MAX_ROWS);
    int column = 0;
    for (unsigned i = 0; i < shown; i++)
        column = MAX(column, width_of(row[i].name));
    for (unsigned i = 0; i < shown; i++)
        g_string_append_printf(out, "  %s%s%*s  %s%s\n", colour && row[i].won ? WINNING : "",
                               row[i].name, column - width_of(row[i].name), "", row[i].text,
                               colour && row[i].won ? PLAIN : "");
    if (total > shown)
        g_string_append_printf(out, "  and %zu more\n", total - shown);
    if (total > 0)
        g_string_append_c(out, '\n');
}

/* The count */

static char *name_of(const char *option, const json_t *labels)
{
    const char *label = option ? json_text_at(labels, option) : nullptr;
    if (!label || !*label || strcmp(label, option) == 0)
        return cell(option);
    g_autofree char *both = g_strdup_printf("%s (%s)", option, label);
    return cell(both);
}

static int winners_then_highest(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    if (a->won != b->won)
        return b->won - a->won;
    return a->number != b->number ? (a->number < b->number) - (a->number > b->number)
                                  : strcmp(a->name, b->name);
}

static char *bar(double share, double number)
{
    GString *out = g_string_new(nullptr);
    int length = share > 0 ? (int)fmax(round(share * BAR_WIDTH), 1) : 0;
    for (int i = 0; i < length; i++)
        g_string_append(out, "█");
    g_string_append_printf(out, "%s%.10g", length ? " " : "", number);
    return g_string_free(out, FALSE);
}

static void append_bars(GString *out, json_t *tally, const json_t *winners, const json_t *labels,
                        bool colour)
{
    g_autoptr(GHashTable) won = text_table_new();
    for (size_t i = 0; i < json_array_size(winners); i++)
        if (json_is_string(json_array_get(winners, i)))
            g_hash_table_add(won, (char *)json_string_value(json_array_get(winners, i)));

    g_autoptr(GArray) rows = no_rows();
    double least = 0, most = 0;
    const char *option;
    json_t *value;
    json_object_foreach(tally, option, value) {
        if (!json_is_number(value))
            continue;
        struct row row = {name_of(option, labels), nullptr, json_number_value(value),
                          g_hash_table_contains(won, option)};
        least = fmin(least, row.number);
        most = fmax(most, row.number);
        g_array_append_val(rows, row);
    }
    g_array_sort(rows, winners_then_highest);
    for (unsigned i = 0; i < MIN(rows->len, MAX_ROWS); i++) {
        struct row *row = &g_array_index(rows, struct row, i);
        row->text = bar(most > least ? (row->number - least) / (most - least) : 0, row->number);
    }
    append_rows(out, rows, rows->len, colour);
}

void report_append_count(GString *out, const json_t *tally, const json_t *winners,
                         const json_t *labels, bool colour)
{
    append_bars(out, (json_t *)tally, winners, labels, colour); /* iterating only reads */
    size_t count = json_array_size(winners);
    g_string_append(out, count == 0 ? "No winner." : count == 1 ? "Winner: " : "Winners: ");
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = name_of(json_string_value(json_array_get(winners, i)), labels);
        g_string_append_printf(out, "%s%s%s%s", i ? ", " : "", colour ? WINNING : "", name,
                               colour ? PLAIN : "");
    }
    g_string_append_c(out, '\n');
}

/* The report */

static char *describe_ballot(const json_t *ballot)
{
    const json_t *ranking = json_object_get(ballot, "ranking");
    const char *selected = json_text_at(ballot, "selected_option");
    g_autoptr(GString) text = g_string_new("→ ");
    for (size_t i = 0; i < json_array_size(ranking); i++) {
        const json_t *place = json_array_get(ranking, i);
        g_string_append(text, i ? " > " : "");
        if (json_is_string(place))
            g_string_append(text, json_string_value(place));
        else
            json_write(text, place);
    }
    if (json_array_size(ranking) == 0 && selected)
        g_string_append(text, selected);
    else if (json_array_size(ranking) == 0 && ballot)
        json_write(text, ballot);
    return cell(text->str);
}

size_t report_vote_count(const json_t *report)
{
    const json_t *count = json_object_get(report, "vote_count");
    return count ? (size_t)json_integer_value(count)
                 : json_array_size(json_object_get(report, "votes"));
}

static void append_votes(GString *out, const json_t *report)
{
    const json_t *votes = json_object_get(report, "votes");
    g_autoptr(GArray) rows = no_rows();
    for (size_t i = 0; i < MIN(json_array_size(votes), MAX_ROWS); i++) {
        const json_t *vote = json_array_get(votes, i);
        struct row row = {cell(json_text_at(vote, "submitter_subject_id")),
                          .text = describe_ballot(json_object_get(vote, "vote_data"))};
        g_array_append_val(rows, row);
    }
    append_rows(out, rows, report_vote_count(report), false);
}

void report_append(GString *out, const json_t *report, bool colour)
{
    const json_t *spec = json_object_get(report, "subject_spec");
    const json_t *count =
        json_object_get(json_object_get(report, "dsl_outputs"), "choice_evaluation_dsl");
    g_autofree char *title = cell(json_text_at(spec, "topic_title"));
    g_autofree char *id = cell(json_text_at(json_object_get(report, "task"), "social_task_id"));
    g_string_append_printf(out, "%s (%s)\n\n", title, id);
    append_votes(out, report);
    report_append_count(out, json_object_get(count, "tally"), json_object_get(report, "winners"),
                        json_object_get(spec, "voting_options_map"), colour);
    if (json_object_get(json_object_get(report, "dsl_outputs"), "tie_breaker_dsl"))
        g_string_append(out, "The count was tied, so the tie-breaker ran.\n");
    if (json_text_at(report, "reason")) {
        text_append_printable(out, json_text_at(report, "reason"));
        g_string_append_c(out, '\n');
    }
}
