/* Backtracking, with a memory. When a repetition has failed for every length, it would also fail
 * from anywhere else in the same run of bytes. Each item remembers its latest such run, and so does
 * not scan it again: that is what makes "^%s*(.-)%s*$" linear.
 *
 * The functions return where the match ends, or nullptr. To abandon the search they set its outcome
 * and return any position, which unwinds just as a match does. */
#include "sandbox/pattern.h"

#include <string.h>

/* Counted as Lua counts it: each capture's bracket, and each repetition that takes a byte. */
enum { MAX_DEPTH = 200 };

static const char *match(struct pattern *pattern, struct pattern_item *item, const char *at,
                         int depth);

static const char *abandon(struct pattern *pattern, enum search outcome)
{
    pattern->outcome = outcome;
    return pattern->subject.begin;
}

static inline bool takes(const struct pattern *pattern, const struct pattern_item *item,
                         const char *at)
{
    return at < pattern->subject.end && byte_set_has(&item->set, *at);
}

/* A quick look, to spare a call. */
static inline bool might_match(const struct pattern *pattern, const struct pattern_item *item,
                               const char *at)
{
    return item->kind > ITEM_SOME || takes(pattern, item, at);
}

static bool known_to_fail(const struct pattern_item *item, const char *at)
{
    return at >= item->failed_from && at < item->failed_before;
}

/* The last position at which a repetition from `at` has anything new to try. */
static const char *horizon(const struct pattern *pattern, const struct pattern_item *item,
                           const char *at)
{
    return at < item->failed_from ? item->failed_from - 1 : pattern->subject.end;
}

/* Nothing matched from `first` to `last`. Returns nullptr. */
static const char *remember(const struct pattern *pattern, struct pattern_item *item,
                            const char *first, const char *last)
{
    if (item->forgetful)
        return nullptr;
    if (last + 1 != item->failed_from || !takes(pattern, item, last))
        item->failed_before = last + 1;
    item->failed_from = first;
    return nullptr;
}

static const char *match_most(struct pattern *pattern, struct pattern_item *item, const char *at,
                              int depth)
{
    const char *last = at, *limit = horizon(pattern, item, at);
    while (last < limit && byte_set_has(&item->set, *last))
        last++;
    for (const char *next = last, *end;; next--) {
        if (might_match(pattern, item + 1, next) && (end = match(pattern, item + 1, next, depth)))
            return end;
        if (next == at)
            return remember(pattern, item, at, last);
    }
}

static const char *match_fewest(struct pattern *pattern, struct pattern_item *item, const char *at,
                                int depth)
{
    const char *limit = horizon(pattern, item, at);
    for (const char *next = at, *end;; next++) {
        if (might_match(pattern, item + 1, next) && (end = match(pattern, item + 1, next, depth)))
            return end;
        if (next == limit || !byte_set_has(&item->set, *next))
            return remember(pattern, item, at, next);
    }
}

/* The item takes the byte at `at`. */
static const char *match_repetition(struct pattern *pattern, struct pattern_item *item,
                                    const char *at, int depth)
{
    if (depth > MAX_DEPTH)
        return abandon(pattern, SEARCH_TOO_COMPLEX);
    at += item->kind == ITEM_SOME;
    if (known_to_fail(item, at))
        return nullptr;
    return item->kind == ITEM_FEWEST ? match_fewest(pattern, item, at, depth)
                                     : match_most(pattern, item, at, depth);
}

/* Reading backwards tells which openers are ever closed. */
static const char *first_closed_opener(const struct pattern_item *item, struct span text)
{
    const char *first = text.end;
    size_t closers = 0;
    for (const char *at = text.end; at-- > text.begin + 1;) {
        if (*at == item->closer) {
            closers++;
        } else if (*at == item->opener && closers > 0) {
            closers--;
            first = at;
        }
    }
    return first;
}

/* The next three return the position after their item, or nullptr. */

static const char *pass_balanced(const struct pattern *pattern, struct pattern_item *item,
                                 const char *at)
{
    const char *end = pattern->subject.end;
    if (at == end || *at != item->opener || known_to_fail(item, at))
        return nullptr;
    size_t open = 1;
    for (const char *next = at + 1; next < end; next++) {
        if (*next != item->closer)
            open += *next == item->opener;
        else if (--open == 0)
            return next + 1;
    }
    item->failed_from = at;
    item->failed_before = first_closed_opener(item, (struct span){at, end});
    return nullptr;
}

/* A NUL is taken to lie beyond each end of the subject. */
static const char *pass_frontier(const struct pattern *pattern, const struct pattern_item *item,
                                 const char *at)
{
    const char *before = at > pattern->subject.begin ? at - 1 : "";
    const char *after = at < pattern->subject.end ? at : "";
    return !byte_set_has(&item->set, *before) && byte_set_has(&item->set, *after) ? at : nullptr;
}

static const char *pass_copy(const struct pattern *pattern, const struct pattern_item *item,
                             const char *at)
{
    if (pattern->capture_kinds[item->capture] == CAPTURE_POSITION)
        return nullptr;
    struct span text = pattern->captures[item->capture];
    ptrdiff_t length = text.end - text.begin;
    bool same = length <= pattern->subject.end - at && memcmp(text.begin, at, (size_t)length) == 0;
    return same ? at + length : nullptr;
}

static const char *match(struct pattern *pattern, struct pattern_item *item, const char *at,
                         int depth)
{
    for (const char *end; at; item++) {
        if (*pattern->stop)
            return abandon(pattern, SEARCH_STOPPED);
        if (depth > MAX_DEPTH)
            return abandon(pattern, SEARCH_TOO_COMPLEX);
        switch (item->kind) {
        case ITEM_ONE: at = takes(pattern, item, at) ? at + 1 : nullptr; break;
        case ITEM_SOME:
            return takes(pattern, item, at) ? match_repetition(pattern, item, at, depth + 1)
                                            : nullptr;
        case ITEM_MOST:
        case ITEM_FEWEST:
            if (takes(pattern, item, at))
                return match_repetition(pattern, item, at, depth + 1);
            break;
        case ITEM_MAYBE:
            if (takes(pattern, item, at) && (end = match(pattern, item + 1, at + 1, depth + 1)))
                return end;
            break;
        case ITEM_FRONTIER: at = pass_frontier(pattern, item, at); break;
        case ITEM_BALANCE: at = pass_balanced(pattern, item, at); break;
        case ITEM_COPY: at = pass_copy(pattern, item, at); break;
        case ITEM_OPEN:
            pattern->captures[item->capture].begin = at;
            depth++;
            break;
        case ITEM_CLOSE:
            pattern->captures[item->capture].end = at;
            depth++;
            break;
        case ITEM_SUBJECT_END: return at == pattern->subject.end ? at : nullptr;
        case ITEM_FAULT: return abandon(pattern, SEARCH_MALFORMED);
        case ITEM_DONE: return at;
        }
    }
    return nullptr;
}

enum search pattern_search(struct pattern *pattern, const char *from, const char *last_end)
{
    const struct pattern_item *first = pattern->items;
    while (first->kind == ITEM_OPEN)
        first++;
    const char *last = pattern->anchored ? from : pattern->subject.end;
    pattern->outcome = SEARCH_FOUND;
    for (const char *at = from; at <= last; at++) {
        const char *end =
            might_match(pattern, first, at) ? match(pattern, pattern->items, at, 1) : nullptr;
        if (end && (end != last_end || pattern->outcome != SEARCH_FOUND)) {
            pattern->match = (struct span){at, end};
            return pattern->outcome;
        }
    }
    return SEARCH_MISSED;
}
