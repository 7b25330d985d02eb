#include "tally/rule.h"

#include <math.h>
#include <string.h>

#include "core/error.h"
#include "core/text.h"
#include "tally/count.h"

static const struct rule rules[] = {
    {"plurality", count_plurality, {FIELD_SELECTED, FIELD_RANKING}, .adds_points = true},
    {"approval", count_approval, {FIELD_APPROVED, FIELD_SELECTED}, .adds_points = true},
    {"score", count_score, {FIELD_SCORES}, .adds_points = true},
    {"borda", count_borda, {FIELD_RANKING, FIELD_SELECTED}, .adds_points = true},
    {"instant-runoff", count_instant_runoff, .fields = {FIELD_RANKING, FIELD_SELECTED}},
    {"copeland", count_copeland, .fields = {FIELD_RANKING, FIELD_SELECTED}},
    {"minimax", count_minimax, .fields = {FIELD_RANKING, FIELD_SELECTED}},
    {"schulze", count_schulze, .fields = {FIELD_RANKING, FIELD_SELECTED}},
    {"ranked-pairs", count_ranked_pairs, .fields = {FIELD_RANKING, FIELD_SELECTED}},
    {"stv", count_stv, {FIELD_RANKING, FIELD_SELECTED}, .fills_seats = true},
};

const struct rule *rule_find(const char *name, struct caucus_error *error)
{
    const char *names[G_N_ELEMENTS(rules) + 1] = {};
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (strcmp(rules[i].name, name) == 0)
            return &rules[i];
        names[i] = rules[i].name;
    }
    const char *meant = text_closest(name, names);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    if (meant)
        fail(error, CAUCUS_INVALID, "unknown rule '%s'; did you mean '%s'?", name, meant);
    else
        fail(error, CAUCUS_INVALID, "unknown rule '%.100s'; the rules are: %s", name, all);
    return nullptr;
}

bool rule_reads(const struct rule *rule, enum field field)
{
    return rule->fields[0] == field || rule->fields[1] == field;
}

bool rule_check_options(const struct rule *rule, size_t options, struct caucus_error *error)
{
    size_t most = rule->adds_points ? MAX_OPTIONS : MAX_COMPARED_OPTIONS;
    return options <= most ||
           fail(error, CAUCUS_TOO_LARGE, "%s counts at most %zu options", rule->name, most);
}

bool rule_check_seats(const struct rule *rule, double seats, struct caucus_error *error)
{
    if (!(seats >= 1 && seats <= MAX_COMPARED_OPTIONS) || seats != floor(seats))
        return fail(error, CAUCUS_INVALID, "seats must be a whole number from 1 to %d",
                    MAX_COMPARED_OPTIONS);
    return seats == 1 || rule->fills_seats ||
           fail(error, CAUCUS_INVALID, "%s fills one seat; use stv for %g seats", rule->name,
                seats);
}

const char *field_name(enum field field)
{
    switch (field) {
    case FIELD_SELECTED: return "selected_option";
    case FIELD_RANKING: return "ranking";
    case FIELD_APPROVED: return "approved";
    case FIELD_SCORES: return "scores";
    case FIELD_NONE: break;
    }
    return nullptr;
}
