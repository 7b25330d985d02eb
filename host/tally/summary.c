#include "tally/summary.h"

#include <string.h>

#include "core/json.h"
#include "core/text.h"

enum { MAX_BARS = 6, MAX_CHARACTERS = 120 };

struct bar {
    const char *option;
    unsigned ballots;
    bool won;
};

static json_t *shortened(const char *text)
{
    if (g_utf8_strlen(text, -1) <= MAX_CHARACTERS)
        return json_string(text);
    int bytes = (int)(g_utf8_offset_to_pointer(text, MAX_CHARACTERS) - text);
    return json_sprintf("%.*s...", bytes, text);
}

json_t *subject_summary(const json_t *subject)
{
    const char *title = json_text_at(subject, "topic_title");
    return json_pack("{s:o}", "title", shortened(title ? title : ""));
}

static const char *first_choice(const json_t *vote)
{
    const json_t *ballot = json_object_get(vote, "vote_data");
    const char *selected = json_text_at(ballot, "selected_option");
    return selected ? selected
                    : json_string_value(json_array_get(json_object_get(ballot, "ranking"), 0));
}

/* `places` has each option's index, plus one. */
static struct bar *bar_for(GArray *bars, GHashTable *places, const char *option)
{
    if (!g_hash_table_contains(places, option)) {
        g_array_append_val(bars, ((struct bar){.option = option}));
        g_hash_table_insert(places, (char *)option, GUINT_TO_POINTER(bars->len));
    }
    return &g_array_index(bars, struct bar,
                          GPOINTER_TO_UINT(g_hash_table_lookup(places, option)) - 1);
}

static int compare_bars(const void *left, const void *right)
{
    const struct bar *a = left, *b = right;
    if (a->won != b->won)
        return a->won ? -1 : 1;
    if (a->ballots != b->ballots)
        return a->ballots > b->ballots ? -1 : 1;
    return strcmp(a->option, b->option);
}

static json_t *list_bars(const json_t *votes, const json_t *winners)
{
    g_autoptr(GArray) bars = g_array_new(FALSE, FALSE, sizeof(struct bar));
    g_autoptr(GHashTable) places = text_table_new();
    for (size_t i = 0; i < json_array_size(votes); i++) {
        const char *option = first_choice(json_array_get(votes, i));
        if (option)
            bar_for(bars, places, option)->ballots++;
    }
    for (size_t i = 0; i < json_array_size(winners); i++) {
        const char *option = json_string_value(json_array_get(winners, i));
        if (option)
            bar_for(bars, places, option)->won = true;
    }
    g_array_sort(bars, compare_bars);

    json_t *list = json_array();
    for (unsigned i = 0; i < MIN(bars->len, MAX_BARS); i++) {
        struct bar bar = g_array_index(bars, struct bar, i);
        json_array_append_new(list, json_pack("{s:o, s:i, s:b}", "label", shortened(bar.option),
                                              "value", (int)bar.ballots, "won", bar.won));
    }
    return list;
}

json_t *report_summary(const json_t *report)
{
    const json_t *votes = json_object_get(report, "votes");
    const json_t *winners = json_object_get(report, "winners");
    size_t count = json_array_size(votes);
    json_t *summary = subject_summary(json_object_get(report, "subject_spec"));
    json_object_update_new(
        summary,
        json_pack("{s:s, s:o, s:o}", "outcome",
                  json_array_size(winners) > 0 ? "decided" : "no winner", "caption",
                  json_sprintf("First choices on %zu ballot%s", count, count == 1 ? "" : "s"),
                  "bars", list_bars(votes, winners)));
    return summary;
}
