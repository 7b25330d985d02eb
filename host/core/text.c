#include "core/text.h"

#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>

#include "core/bounds.h"

enum { LONGEST_WORD = 40 };

bool text_is_id(const char *text)
{
    if (!text || !*text || strlen(text) > MAX_ID_BYTES || !g_utf8_validate(text, -1, nullptr))
        return false;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            return false;
    return strcmp(text, ".") != 0 && strcmp(text, "..") != 0;
}

bool text_is_token(const char *text)
{
    if (!text || !*text)
        return false;
    while (g_ascii_isgraph(*text))
        text++;
    return !*text;
}

void text_append_printable(GString *out, const char *text)
{
    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character) && !g_unichar_iscntrl(character)) {
            g_string_append_unichar(out, character);
            text = g_utf8_next_char(text);
            continue;
        }
        unsigned char byte = (unsigned char)*text++;
        if (byte == '\n')
            g_string_append(out, "\\n");
        else if (byte == '\t')
            g_string_append(out, "\\t");
        else
            g_string_append_printf(out, "\\x%02x", byte);
    }
}

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Levenshtein's, ignoring case, and with a swap of two neighbours as one edit. Both are shorter
 * than LONGEST_WORD. */
static size_t edit_distance(const char *word, const char *name)
{
    size_t rows = strlen(word), columns = strlen(name), edits[LONGEST_WORD][LONGEST_WORD];
    for (size_t j = 0; j <= columns; j++)
        edits[0][j] = j;
    for (size_t i = 1; i <= rows; i++) {
        edits[i][0] = i;
        for (size_t j = 1; j <= columns; j++) {
            size_t least = edits[i - 1][j - 1] + !same_letter(word[i - 1], name[j - 1]);
            least = MIN(least, MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(word[i - 1], name[j - 2]) &&
                same_letter(word[i - 2], name[j - 1]))
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    }
    return edits[rows][columns];
}

const char *text_closest(const char *word, const char *const *names)
{
    const char *closest = nullptr;
    size_t least = 3;
    for (; *names && strlen(word) < LONGEST_WORD; names++) {
        size_t distance = strlen(*names) < LONGEST_WORD ? edit_distance(word, *names) : least;
        if (distance < least && distance * 3 <= strlen(*names)) {
            closest = *names;
            least = distance;
        }
    }
    return closest;
}

/* Colliding keys for g_str_hash are easy to list. This one starts from the random bytes that the
 * kernel gives each process. */
static guint seeded_hash(const void *key)
{
    uint64_t hash;
    memcpy(&hash, (const void *)getauxval(AT_RANDOM), sizeof hash); // NOLINT(*-int-to-ptr)
    for (const unsigned char *at = key; *at; at++) {
        hash = (hash ^ *at) * 0x9E3779B97F4A7C15U;
        hash ^= hash >> 32;
    }
    return (guint)hash;
}

GHashTable *text_table_new()
{
    return g_hash_table_new(seeded_hash, g_str_equal);
}
