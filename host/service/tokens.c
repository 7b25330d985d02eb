#include "service/tokens.h"

#include <string.h>

#include <openssl/crypto.h>

#include "core/error.h"
#include "core/text.h"

struct tokens {
    GHashTable *subjects; /* by their tokens' digests, so that a lookup's time gives nothing away */
    GHashTable *secrets;  /* by subject */
};

static char *digest_of(const char *token)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

/* An id may have spaces, and a token may not. Returns what is wrong, or NULL. */
static const char *add_line(struct tokens *tokens, char *line)
{
    g_strstrip(g_strdelimit(line, "\t", ' '));
    if (!*line || *line == '#')
        return NULL;
    if (strstr(line, " #"))
        return "a comment needs a line of its own";
    char *token = strrchr(line, ' ');
    if (token)
        *token++ = '\0';
    if (!text_is_token(token) || !text_is_id(g_strchomp(line)))
        return "expected a subject's id, a space, and a token in ASCII";
    if (!g_hash_table_insert(tokens->secrets, g_strdup(line), g_strdup(token)))
        return "this subject has a token already";
    if (!g_hash_table_insert(tokens->subjects, digest_of(token), g_strdup(line)))
        return "another subject has the same token";
    return NULL;
}

static bool add_lines(struct tokens *tokens, const char *path, struct caucus_error *error)
{
    g_autofree char *text = NULL;
    size_t length;
    g_autoptr(GError) why = NULL;
    if (!g_file_get_contents(path, &text, &length, &why))
        return fail(error, CAUCUS_INVALID, "--tokens: %s", why->message);
    if (!g_utf8_validate_len(text, length, NULL))
        return fail(error, CAUCUS_INVALID, "%s is not UTF-8 text", path);
    const char *start = text + (g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", start, G_REGEX_RAW, 0);
    for (unsigned i = 0; lines[i]; i++) {
        const char *fault = add_line(tokens, lines[i]);
        if (fault)
            return fail(error, CAUCUS_INVALID, "%s:%u: %s", path, i + 1, fault);
    }
    return g_hash_table_size(tokens->subjects) > 0 ||
           fail(error, CAUCUS_INVALID, "%s has no tokens", path);
}

struct tokens *tokens_read(const char *path, struct caucus_error *error)
{
    struct tokens *tokens = g_new(struct tokens, 1);
    tokens->subjects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tokens->secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (add_lines(tokens, path, error))
        return tokens;
    tokens_free(tokens);
    return NULL;
}

void tokens_free(struct tokens *tokens)
{
    if (!tokens)
        return;
    g_hash_table_destroy(tokens->subjects);
    g_hash_table_destroy(tokens->secrets);
    g_free(tokens);
}

const char *tokens_bearer(const struct tokens *tokens, const char *given)
{
    if (!given)
        return NULL;
    g_autofree char *token = g_strchomp(g_strdup(given));
    g_autofree char *digest = digest_of(token);
    return g_hash_table_lookup(tokens->subjects, digest);
}

bool tokens_signed(const struct tokens *tokens, const char *subject, const char *text,
                   const char *signature)
{
    const char *token = g_hash_table_lookup(tokens->secrets, subject);
    if (!token)
        return false;
    g_autofree char *expected = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)token,
                                                          strlen(token), text, -1);
    g_autofree char *given = g_ascii_strdown(signature, -1);
    return strlen(given) == strlen(expected) && CRYPTO_memcmp(given, expected, strlen(given)) == 0;
}
