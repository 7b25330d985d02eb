#include "tally/summary.h"

#include <string.h>

#include "core/json.h"
#include "core/text.h"

enum { MAX_BARS = 6, MAX_CHARACTERS = 120 };

struct bar {
    const char *option;
    double value;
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
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return strcmp(a->option, b->option);
}

static json_t *list_bars(json_t *tally, const json_t *votes, const json_t *winners)
{
    g_autoptr(GArray) bars = g_array_new(FALSE, FALSE, sizeof(struct bar));
    g_autoptr(GHashTable) places = text_table_new();
    const char *key;
    json_t *score;
    json_object_foreach(tally, key, score)
        bar_for(bars, places, key)->value = json_number_value(score);
    for (size_t i = 0; !tally && i < json_array_size(votes); i++) {
        const char *option = first_choice(json_array_get(votes, i));
        if (option)
            bar_for(bars, places, option)->value++;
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
        json_array_append_new(list, json_pack("{s:o, s:f, s:b}", "label", shortened(bar.option),
                                              "value", bar.value, "won", bar.won));
    }
    return list;
}

/* The scores by option that the counting hook gave, or nullptr. */
static json_t *own_tally(const json_t *report)
{
    const json_t *outputs = json_object_get(report, "dsl_outputs");
    json_t *tally = json_object_get(json_object_get(outputs, "choice_evaluation_dsl"), "tally");
    return json_is_number(json_object_iter_value(json_object_iter(tally))) ? tally : nullptr;
}

json_t *report_summary(const json_t *report)
{
    json_t *tally = own_tally(report);
    const json_t *votes = json_object_get(report, "votes");
    const json_t *winners = json_object_get(report, "winners");
    json_t *summary = subject_summary(json_object_get(report, "subject_spec"));
    const char *caption = tally                    ? "The rule's tally"
                          : json_array_size(votes) ? "First choices"
                                                   : nullptr;
    json_object_update_new(summary,
                           json_pack("{s:s, s:s*, s:o}", "outcome",
                                     json_array_size(winners) ? "decided" : "no winner", "caption",
                                     caption, "bars", list_bars(tally, votes, winners)));
    return summary;
}
