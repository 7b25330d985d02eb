/* ballots.h: the ballots of one count, packed. Each reader (PrefLib, JSON, Lua) only walks its own
 * kind of data and reports what it meets; what makes a ballot valid is decided here.
 *
 * A ballot is some marks and then ballot_end. Its first fault spoils it, and ballot_end tells. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include <glib.h>

#include "tally/amount.h"
#include "tally/rule.h"

enum {
    MAX_OPTIONS = 50000,
    MAX_COMPARED_OPTIONS = 500, /* for a rule that does more than add points */
    MAX_BALLOTS = 5000000,
    MAX_MARKS = 50000000,
    NO_OPTION = UINT16_MAX,
};

/* Marks lie best first. Neighbours with the same place are level. */
struct mark {
    uint16_t option, place;
};

struct ballot {
    amount weight;
    uint32_t first, end; /* its marks */
};

struct ballots {
    const struct rule *rule;
    bool closed;           /* set it once the options are all known: others then spoil a ballot */
    json_t *spoiled;       /* if closed: set it to an array, to list spoiled ballots and go on */
    atomic_bool abandoned; /* set it, from any thread, to cut short a count that nobody wants */

    GPtrArray *ids;      /* of char *, by option */
    GHashTable *options; /* from an id to its option, plus 1 */
    GArray *list;        /* of struct ballot */
    GArray *scores; /* of int64_t billionths, one for each mark; the score rule alone has any */
    struct mark *marks;
    uint32_t mark_count, mark_room;
    amount total;

    /* The ballot being read. */
    uint32_t number, first_mark;
    GArray *marked_on; /* of uint32_t, by option: the number of the last ballot to mark it */
    struct caucus_error fault;
};

struct ballots *ballots_new(const struct rule *rule);
/* Accepts nullptr. */
void ballots_free(struct ballots *ballots);

/* Before the first ballot. `id` is nullptr for a value that is no string. */
bool ballots_add_option(struct ballots *ballots, const char *id, size_t length,
                        struct caucus_error *error);
/* The option that a ballot names. NO_OPTION, having spoiled the ballot, if there can be none.
 * `id` is as above, and ends in a NUL. */
unsigned ballot_option(struct ballots *ballots, const char *id, size_t length);
/* These two pass over NO_OPTION. `score` is NAN for a value that is no number. */
void ballot_mark(struct ballots *ballots, unsigned option, bool level_with_last);
void ballot_score(struct ballots *ballots, unsigned option, double score);
/* The ballot's `field` has the wrong type; or with FIELD_NONE, it has none that the rule reads. */
void ballot_misshapen(struct ballots *ballots, enum field field);

static inline bool ballot_is_spoiled(const struct ballots *ballots)
{
    return ballots->fault.code != CAUCUS_OK;
}

/* In place of a ballot that is not to be counted, so that later ones keep their numbers. */
static inline void ballot_skip(struct ballots *ballots)
{
    ballots->number++;
}

/* `weight` is NAN for a value that is no number. The caller adds to a message where the ballot
 * was. After a failure, `ballots` can only be freed. */
bool ballot_end(struct ballots *ballots, double weight, struct caucus_error *error);
