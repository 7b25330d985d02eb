/* A pattern has no alternatives, so it becomes a plain list of items, and which captures are open
 * at each is known beforehand. Classes are those of ASCII, whatever the locale. */
#include "sandbox/pattern.h"

#include <glib.h>

struct compiler {
    struct pattern *pattern;
    struct pattern_item *item;
    const char *at, *end;
};

/* Sets */

/* The bits from `first` to `last`, which lie in one word. */
#define BITS(first, last) ((UINT64_MAX >> (63 - (last) % 64)) & (UINT64_MAX << (first) % 64))
#define DIGITS BITS('0', '9')
#define LETTERS (BITS('A', 'Z') | BITS('a', 'z'))

static const struct byte_set classes['z' - 'a' + 1] = {
    [0 /* a */] = {{0, LETTERS}},
    ['c' - 'a'] = {{BITS(0, 31), BITS(127, 127)}},
    ['d' - 'a'] = {{DIGITS}},
    ['g' - 'a'] = {{BITS('!', '?'), BITS('@', '~')}},
    ['l' - 'a'] = {{0, BITS('a', 'z')}},
    ['p' - 'a'] = {{BITS('!', '?') & ~DIGITS, BITS('@', '~') & ~LETTERS}},
    ['s' - 'a'] = {{BITS('\t', '\r') | BITS(' ', ' ')}},
    ['u' - 'a'] = {{0, BITS('A', 'Z')}},
    ['w' - 'a'] = {{DIGITS, LETTERS}},
    ['x' - 'a'] = {{DIGITS, BITS('A', 'F') | BITS('a', 'f')}},
    ['z' - 'a'] = {{BITS(0, 0)}}, /* gone from the manual, but Lua 5.4 still has it */
};

static void add_range(struct byte_set *set, unsigned char first, unsigned char last)
{
    for (unsigned from = first; from <= last; from = (from | 63) + 1)
        set->bits[from / 64] |= BITS(from, MIN(last, from | 63));
}

static void add_byte(struct byte_set *set, char byte)
{
    set->bits[(unsigned char)byte / 64] |= UINT64_C(1) << (unsigned char)byte % 64;
}

static void invert(struct byte_set *set)
{
    for (size_t i = 0; i < G_N_ELEMENTS(set->bits); i++)
        set->bits[i] = ~set->bits[i];
}

/* What follows a %: a class, its opposite, or else just that byte. */
static void add_escaped(struct byte_set *set, char letter)
{
    unsigned place = ((unsigned char)letter | ('a' - 'A')) - (unsigned)'a';
    if (place >= G_N_ELEMENTS(classes) || !(classes[place].bits[0] | classes[place].bits[1])) {
        add_byte(set, letter);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(set->bits); i++)
        set->bits[i] |= letter >= 'a' ? classes[place].bits[i] : ~classes[place].bits[i];
}

/* Items. Each of these starts just after the byte that chose it. */

static enum item_kind malformed(struct compiler *compiler, const char *message)
{
    g_strlcpy(compiler->pattern->fault, message, sizeof compiler->pattern->fault);
    return ITEM_FAULT;
}

static bool take(struct compiler *compiler, char byte)
{
    bool present = compiler->at < compiler->end && *compiler->at == byte;
    compiler->at += present;
    return present;
}

/* The first member may itself be a bracket. nullptr if the set never ends. */
static const char *closing_bracket(const char *first, const char *end)
{
    for (ptrdiff_t i = 0; i < end - first; i += first[i] == '%' ? 2 : 1)
        if (first[i] == ']' && i > 0)
            return first + i;
    return nullptr;
}

static enum item_kind read_set(struct compiler *compiler, enum item_kind kind)
{
    struct byte_set *set = &compiler->item->set;
    bool inverted = take(compiler, '^');
    const char *close = closing_bracket(compiler->at, compiler->end);
    if (!close)
        return malformed(compiler, "malformed pattern (missing ']')");
    for (const char *at = compiler->at; at < close; at++) {
        if (*at == '%') {
            add_escaped(set, *++at);
        } else if (close - at > 2 && at[1] == '-') {
            add_range(set, (unsigned char)at[0], (unsigned char)at[2]);
            at += 2;
        } else {
            add_byte(set, *at);
        }
    }
    if (inverted)
        invert(set);
    compiler->at = close + 1;
    return kind;
}

static enum item_kind read_open(struct compiler *compiler)
{
    struct pattern *pattern = compiler->pattern;
    if (pattern->capture_count == PATTERN_CAPTURES)
        return malformed(compiler, "too many captures");
    compiler->item->capture = (unsigned char)pattern->capture_count;
    pattern->capture_kinds[pattern->capture_count++] =
        take(compiler, ')') ? CAPTURE_POSITION : CAPTURE_UNFINISHED;
    return ITEM_OPEN;
}

static enum item_kind read_close(struct compiler *compiler)
{
    struct pattern *pattern = compiler->pattern;
    for (int i = pattern->capture_count; i-- > 0;) {
        if (pattern->capture_kinds[i] == CAPTURE_UNFINISHED) {
            pattern->capture_kinds[i] = CAPTURE_TEXT;
            compiler->item->capture = (unsigned char)i;
            return ITEM_CLOSE;
        }
    }
    return malformed(compiler, "invalid pattern capture");
}

static enum item_kind read_copy(struct compiler *compiler, int number)
{
    struct pattern *pattern = compiler->pattern;
    if (number == 0 || number > pattern->capture_count ||
        pattern->capture_kinds[number - 1] == CAPTURE_UNFINISHED) {
        g_snprintf(pattern->fault, sizeof pattern->fault, "invalid capture index %%%d", number);
        return ITEM_FAULT;
    }
    compiler->item->capture = (unsigned char)(number - 1);
    for (struct pattern_item *item = compiler->item; item > pattern->items && !item[-1].forgetful;)
        (--item)->forgetful = true;
    return ITEM_COPY;
}

static enum item_kind read_balance(struct compiler *compiler)
{
    if (compiler->end - compiler->at < 2)
        return malformed(compiler, "malformed pattern (missing arguments to '%b')");
    compiler->item->opener = *compiler->at++;
    compiler->item->closer = *compiler->at++;
    return ITEM_BALANCE;
}

static enum item_kind read_escape(struct compiler *compiler)
{
    if (compiler->at == compiler->end)
        return malformed(compiler, "malformed pattern (ends with '%')");
    char letter = *compiler->at++;
    if (letter == 'b')
        return read_balance(compiler);
    if (letter == 'f')
        return take(compiler, '[') ? read_set(compiler, ITEM_FRONTIER)
                                   : malformed(compiler, "missing '[' after '%f' in pattern");
    if (g_ascii_isdigit(letter))
        return read_copy(compiler, letter - '0');
    add_escaped(&compiler->item->set, letter);
    return ITEM_ONE;
}

static enum item_kind read_atom(struct compiler *compiler)
{
    if (compiler->at == compiler->end)
        return ITEM_DONE;
    char byte = *compiler->at++;
    switch (byte) {
    case '(': return read_open(compiler);
    case ')': return read_close(compiler);
    case '%': return read_escape(compiler);
    case '[': return read_set(compiler, ITEM_ONE);
    case '.': invert(&compiler->item->set); return ITEM_ONE;
    default:
        add_byte(&compiler->item->set, byte);
        return byte == '$' && compiler->at == compiler->end ? ITEM_SUBJECT_END : ITEM_ONE;
    }
}

static enum item_kind read_repetition(struct compiler *compiler)
{
    if (take(compiler, '+'))
        return ITEM_SOME;
    if (take(compiler, '*'))
        return ITEM_MOST;
    if (take(compiler, '-'))
        return ITEM_FEWEST;
    return take(compiler, '?') ? ITEM_MAYBE : ITEM_ONE;
}

void pattern_compile(struct pattern *pattern, struct span text)
{
    struct compiler compiler = {pattern, pattern->items, text.begin, text.end};
    const char *nowhere = pattern->subject.begin;
    pattern->capture_count = 0;
    for (;; compiler.item++) {
        *compiler.item = (struct pattern_item){.failed_from = nowhere, .failed_before = nowhere};
        enum item_kind kind = read_atom(&compiler);
        compiler.item->kind = kind == ITEM_ONE ? read_repetition(&compiler) : kind;
        if (kind == ITEM_DONE || kind == ITEM_FAULT)
            return;
    }
}
