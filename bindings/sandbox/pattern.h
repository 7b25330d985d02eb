/* pattern.h: Lua's patterns, with the stock matcher's results and errors, but able to be stopped,
 * and linear in the subject for ordinary patterns. It does not use Lua, and allocates nothing. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <stdint.h>

enum { PATTERN_CAPTURES = 32 };

struct byte_set {
    uint64_t bits[4];
};

static inline bool byte_set_has(const struct byte_set *set, char byte)
{
    return set->bits[(unsigned char)byte / 64] >> ((unsigned char)byte % 64) & 1;
}

enum item_kind {
    ITEM_ONE,    /* a byte of the set */
    ITEM_SOME,   /* + */
    ITEM_MOST,   /* * */
    ITEM_FEWEST, /* - */
    ITEM_MAYBE,  /* ? */
    ITEM_FRONTIER,
    ITEM_BALANCE,
    ITEM_OPEN,
    ITEM_CLOSE,
    ITEM_COPY,        /* %1 */
    ITEM_SUBJECT_END, /* $ */
    ITEM_FAULT,       /* Lua reports a malformed part only if a match gets that far */
    ITEM_DONE,
};

struct pattern_item {
    enum item_kind kind;
    unsigned char capture;
    char opener, closer;
    bool forgetful; /* a %1 follows, so a failure here depends on more than the position */
    /* A stretch of the subject from which this item and those after it are known to fail. */
    const char *failed_from, *failed_before;
    struct byte_set set;
};

enum capture_kind { CAPTURE_TEXT, CAPTURE_POSITION, CAPTURE_UNFINISHED };

struct span {
    const char *begin, *end;
};

enum search {
    SEARCH_MISSED,
    SEARCH_FOUND,
    SEARCH_MALFORMED, /* see `fault` */
    SEARCH_TOO_COMPLEX,
    SEARCH_STOPPED,
};

/* One pattern at work on one subject. */
struct pattern {
    /* The caller sets these four, and then compiles. */
    struct span subject;
    struct pattern_item *items; /* room for one more than the pattern has bytes */
    bool anchored;
    const volatile sig_atomic_t *stop; /* a search ends soon after this is set */

    int capture_count;
    unsigned char capture_kinds[PATTERN_CAPTURES];
    char fault[48];

    /* What the last search found. */
    enum search outcome;
    struct span match, captures[PATTERN_CAPTURES];
};

/* `text` comes without the ^ that anchors it. */
void pattern_compile(struct pattern *pattern, struct span text);
/* Finds the first match that begins at or after `from` and does not end at `last_end`, which may be
 * nullptr. */
enum search pattern_search(struct pattern *pattern, const char *from, const char *last_end);
