#include "tally/ballots.h"

#include <math.h>
#include <string.h>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

struct ballots *ballots_new(const struct rule *rule)
{
    struct ballots *ballots = g_new0(struct ballots, 1);
    ballots->rule = rule;
    ballots->ids = g_ptr_array_new_with_free_func(g_free);
    ballots->options = text_table_new();
    ballots->list = g_array_new(FALSE, FALSE, sizeof(struct ballot));
    ballots->scores = g_array_new(FALSE, FALSE, sizeof(int64_t));
    ballots->marked_on = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    ballots->number = 1;
    return ballots;
}

void ballots_free(struct ballots *ballots)
{
    if (!ballots)
        return;
    json_decref(ballots->spoiled);
    g_ptr_array_unref(ballots->ids);
    g_hash_table_destroy(ballots->options);
    g_array_unref(ballots->list);
    g_array_unref(ballots->scores);
    g_array_unref(ballots->marked_on);
    g_free(ballots->marks);
    g_free(ballots);
}

/* Options */

static bool check_id(const char *id, size_t length, struct caucus_error *error)
{
    return (id && g_utf8_validate_len(id, length, nullptr)) ||
           fail(error, CAUCUS_INVALID, "an option id must be a string of text");
}

bool ballots_add_option(struct ballots *ballots, const char *id, size_t length,
                        struct caucus_error *error)
{
    if (!check_id(id, length, error))
        return false;
    if (g_hash_table_contains(ballots->options, id))
        return fail(error, CAUCUS_INVALID, "option '%.200s' is listed twice", id);
    if (!rule_check_options(ballots->rule, ballots->ids->len + 1, error))
        return false;
    char *copy = g_strdup(id);
    g_ptr_array_add(ballots->ids, copy);
    g_hash_table_insert(ballots->options, copy, GUINT_TO_POINTER(ballots->ids->len));
    g_array_set_size(ballots->marked_on, ballots->ids->len);
    return true;
}

/* Where to put a fault: nowhere, after the first. */
static struct caucus_error *first_fault(struct ballots *ballots)
{
    return ballot_is_spoiled(ballots) ? nullptr : &ballots->fault;
}

unsigned ballot_option(struct ballots *ballots, const char *id, size_t length)
{
    if (!check_id(id, length, first_fault(ballots)))
        return NO_OPTION;
    unsigned found = GPOINTER_TO_UINT(g_hash_table_lookup(ballots->options, id));
    if (found)
        return found - 1;
    if (ballots->closed)
        fail(first_fault(ballots), CAUCUS_INVALID, "'%.200s' is not an option", id);
    else if (ballots_add_option(ballots, id, length, first_fault(ballots)))
        return ballots->ids->len - 1;
    return NO_OPTION;
}

/* Marks */

void ballot_mark(struct ballots *ballots, unsigned option, bool level_with_last)
{
    if (ballot_is_spoiled(ballots))
        return;
    uint32_t *marked_on = &g_array_index(ballots->marked_on, uint32_t, option);
    if (*marked_on == ballots->number) {
        fail(&ballots->fault, CAUCUS_INVALID, "option '%.200s' appears twice",
             (const char *)ballots->ids->pdata[option]);
        return;
    }
    *marked_on = ballots->number;
    if (ballots->mark_count == ballots->mark_room) {
        ballots->mark_room = MAX(64, 2 * ballots->mark_room);
        ballots->marks = g_renew(struct mark, ballots->marks, ballots->mark_room);
    }
    struct mark *mark = &ballots->marks[ballots->mark_count];
    unsigned above = ballots->mark_count++ - ballots->first_mark;
    *mark = (struct mark){option, level_with_last && above ? mark[-1].place : above};
}

void ballot_score(struct ballots *ballots, unsigned option, double score)
{
    if (ballot_is_spoiled(ballots))
        return;
    if (!(fabs(score) <= MAX_SCORE)) {
        fail(&ballots->fault, CAUCUS_INVALID,
             "the score of '%.200s' must be a number from %.0f to %.0f",
             (const char *)ballots->ids->pdata[option], -MAX_SCORE, MAX_SCORE);
        return;
    }
    int64_t exact = (int64_t)amount_of(score);
    g_array_append_val(ballots->scores, exact);
    ballot_mark(ballots, option, false);
}

void ballot_misshapen(struct ballots *ballots, enum field field)
{
    const struct rule *rule = ballots->rule;
    const char *second = field_name(rule->fields[1]);
    if (field == FIELD_NONE)
        fail(first_fault(ballots), CAUCUS_INVALID, "it has no %s%s%s", field_name(rule->fields[0]),
             second ? " or " : "", second ? second : "");
    else
        fail(first_fault(ballots), CAUCUS_INVALID, "%s must %s", field_name(field),
             field == FIELD_SCORES ? "map option ids to numbers" : "be a list of option ids");
}

/* Ending a ballot */

static void set_aside(struct ballots *ballots)
{
    json_array_append_new(ballots->spoiled,
                          json_pack("{s:i, s:o}", "ballot", (int)ballots->number, "reason",
                                    json_lossy_string(ballots->fault.message)));
    ballots->fault.code = CAUCUS_OK;
    ballots->mark_count = ballots->first_mark;
    g_array_set_size(ballots->scores, MIN(ballots->scores->len, ballots->mark_count));
}

static bool keep(struct ballots *ballots, double weight, struct caucus_error *error)
{
    if (!(weight >= 0))
        return fail(error, CAUCUS_INVALID, "its weight must be a number, zero or more");
    if (weight > MAX_TOTAL_WEIGHT ||
        ballots->total + amount_of(weight) > (amount)MAX_TOTAL_WEIGHT * AMOUNT_ONE)
        return fail(error, CAUCUS_TOO_LARGE, "the weights add up to more than %.0f",
                    MAX_TOTAL_WEIGHT);
    struct ballot ballot = {amount_of(weight), ballots->first_mark, ballots->mark_count};
    if (weight > 0 && ballot.weight == 0)
        return fail(error, CAUCUS_INVALID, "its weight is too small for nine decimal places");
    g_array_append_val(ballots->list, ballot);
    ballots->total += ballot.weight;
    ballots->first_mark = ballots->mark_count;
    return true;
}

bool ballot_end(struct ballots *ballots, double weight, struct caucus_error *error)
{
    if (ballots->number > MAX_BALLOTS || ballots->mark_count > MAX_MARKS)
        return fail(error, CAUCUS_TOO_LARGE, "a count takes at most %d ballots and %d marks",
                    MAX_BALLOTS, MAX_MARKS);
    if (ballots->fault.code == CAUCUS_INVALID && ballots->spoiled)
        set_aside(ballots);
    else if (ballot_is_spoiled(ballots))
        return fail(error, ballots->fault.code, "%s", ballots->fault.message);
    else if (!keep(ballots, weight, error))
        return false;
    ballots->number++;
    return true;
}
