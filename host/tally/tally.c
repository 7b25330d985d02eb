#include "tally/tally.h"

#include <string.h>

#include "tally/count.h"

enum { QUICK_MARKS = 5000, QUICK_COMPARED_OPTIONS = 5 };

bool tally_is_quick(const struct ballots *ballots)
{
    return ballots->list->len + ballots->mark_count + ballots->ids->len <= QUICK_MARKS &&
           (ballots->rule->adds_points || ballots->ids->len <= QUICK_COMPARED_OPTIONS);
}

const char *count_id(const struct count *count, size_t option)
{
    return count->ballots->ids->pdata[option];
}

json_t *count_ids(const struct count *count, const bool *chosen)
{
    json_t *ids = json_array();
    for (size_t option = 0; option < count->options; option++)
        if (chosen[option])
            json_array_append_new(ids, json_string(count_id(count, option)));
    return ids;
}

void count_elect_highest(struct count *count)
{
    amount highest = count->tally[0];
    for (size_t option = 0; option < count->options; option++)
        highest = MAX(highest, count->tally[option]);
    for (size_t option = 0; option < count->options; option++)
        count->wins[option] = count->tally[option] == highest;
}

/* Ids that are numbers come first, shortest first, so that 9 is before 10. */
static size_t number_length(const char *id)
{
    size_t digits = strspn(id, "0123456789");
    return id[digits] ? SIZE_MAX : digits;
}

static int compare_ids(const void *a, const void *b)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    if (number_length(first) != number_length(second))
        return number_length(first) < number_length(second) ? -1 : 1;
    return strcmp(first, second);
}

/* So that the result does not depend on the order in which the options were met. */
static void sort_options(struct ballots *ballots)
{
    g_ptr_array_sort(ballots->ids, compare_ids);
    uint16_t *renumbered = g_new(uint16_t, ballots->ids->len);
    for (unsigned option = 0; option < ballots->ids->len; option++) {
        void *before = g_hash_table_lookup(ballots->options, ballots->ids->pdata[option]);
        renumbered[GPOINTER_TO_UINT(before) - 1] = (uint16_t)option;
    }
    for (uint32_t i = 0; i < ballots->mark_count; i++)
        ballots->marks[i].option = renumbered[ballots->marks[i].option];
    g_free(renumbered);
}

static json_t *describe(const struct count *count)
{
    const struct ballots *ballots = count->ballots;
    json_t *tally = json_object();
    for (size_t option = 0; option < count->options; option++)
        json_object_set_new(tally, count_id(count, option),
                            amount_to_json(count->tally[option], count->one));
    json_t *result = json_pack("{s:s, s:i, s:o, s:o, s:o, s:b, s:O*}", "rule", ballots->rule->name,
                               "seats", (int)count->seats, "winners", count_ids(count, count->wins),
                               "tally", tally, "total", amount_to_json(ballots->total, AMOUNT_ONE),
                               "exhaustive", count->exhaustive, "spoiled", ballots->spoiled);
    json_object_update(result, count->details);
    return result;
}

json_t *tally_count(struct ballots *ballots, unsigned seats)
{
    size_t options = ballots->ids->len;
    amount *tally = g_new0(amount, options);
    bool *wins = g_new0(bool, options);
    json_auto_t *details = json_object();
    struct count count = {.ballots = ballots,
                          .marks = ballots->marks,
                          .options = options,
                          .seats = seats,
                          .tally = tally,
                          .one = AMOUNT_ONE,
                          .wins = wins,
                          .exhaustive = true,
                          .details = details};
    sort_options(ballots);
    if (options > 0 && ballots->total > 0) {
        count.list = &g_array_index(ballots->list, struct ballot, 0);
        count.end = count.list + ballots->list->len;
        ballots->rule->count(&count);
    }
    json_t *result = describe(&count);
    g_free(tally);
    g_free(wins);
    return result;
}
