/* text.h: checks and repairs for text from outside. */
#pragma once

#include <string.h>

#include <glib.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* How many bytes at the start of `text` are a byte order mark. */
static inline size_t text_mark_length(const char *text, size_t length)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    return length >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
}

/* Whether `text` can name an agent or a task: 1 to MAX_ID_BYTES of UTF-8 with no control
 * character, and not "." or "..", which a URL path would swallow. Accepts nullptr. */
bool text_is_id(const char *text);

/* Whether `text` can go in an Authorization header: ASCII with no spaces. Accepts nullptr. */
bool text_is_token(const char *text);

/* Appends `text` so that it stays on one line and cannot drive a terminal: control characters and
 * bytes that are not UTF-8 are spelt as escapes. */
void text_append_printable(GString *out, const char *text);

/* The one of `names` (which ends in nullptr) that `word` is a misspelling of, or nullptr. */
const char *text_closest(const char *word, const char *const *names);

/* A table of borrowed string keys that someone who picks the keys cannot make slow. */
GHashTable *text_table_new();
