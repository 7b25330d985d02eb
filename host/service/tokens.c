#include "service/tokens.h"

#include <string.h>
#include <sys/stat.h>

#include <openssl/crypto.h>

#include "core/error.h"
#include "core/text.h"

constexpr double POLL_SECONDS = 0.25;

/* One reading of the file. */
struct roll {
    GHashTable *subjects; /* by their tokens' digests, so that a lookup's time gives nothing away */
    GHashTable *secrets;  /* by subject */
};

struct tokens {
    struct loop *loop;
    struct log *log;
    const char *path;
    struct roll roll;
    GStringChunk *names; /* of every subject so far, since a request may outlast its token */
    struct stat seen;
    bool stale;
    struct timer poll;
};

static char *digest_of(const char *token)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

/* An id may have spaces, and a token may not. Returns what is wrong, or nullptr. */
static const char *add_line(struct tokens *tokens, struct roll *roll, char *line)
{
    g_strstrip(g_strdelimit(line, "\t", ' '));
    if (!*line || *line == '#')
        return nullptr;
    if (strstr(line, " #"))
        return "a comment needs a line of its own";
    char *token = strrchr(line, ' ');
    if (token)
        *token++ = '\0';
    if (!text_is_token(token) || !text_is_id(g_strchomp(line)))
        return "expected a subject's id, a space, and a token in ASCII";
    char *subject = g_string_chunk_insert_const(tokens->names, line);
    if (!g_hash_table_insert(roll->secrets, subject, g_strdup(token)))
        return "this subject has a token already";
    if (!g_hash_table_insert(roll->subjects, digest_of(token), subject))
        return "another subject has the same token";
    return nullptr;
}

static bool add_lines(struct tokens *tokens, struct roll *roll, struct caucus_error *error)
{
    const char *path = tokens->path;
    g_autofree char *text = nullptr;
    size_t length;
    g_autoptr(GError) why = nullptr;
    if (!g_file_get_contents(path, &text, &length, &why))
        return fail(error, CAUCUS_INVALID, "--tokens: %s", why->message);
    if (!g_utf8_validate_len(text, length, nullptr))
        return fail(error, CAUCUS_INVALID, "%s is not UTF-8 text", path);
    const char *start = text + text_mark_length(text, length);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", start, G_REGEX_RAW, 0);
    for (unsigned i = 0; lines[i]; i++) {
        const char *fault = add_line(tokens, roll, lines[i]);
        if (fault)
            return fail(error, CAUCUS_INVALID, "%s:%u: %s", path, i + 1, fault);
    }
    return true;
}

static void clear_roll(struct roll *roll)
{
    g_clear_pointer(&roll->subjects, g_hash_table_destroy);
    g_clear_pointer(&roll->secrets, g_hash_table_destroy);
}

/* A failure changes nothing. */
static bool read_file(struct tokens *tokens, struct caucus_error *error)
{
    struct roll roll = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
                        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free)};
    bool read = add_lines(tokens, &roll, error);
    clear_roll(read ? &tokens->roll : &roll);
    if (read)
        tokens->roll = roll;
    return read;
}

static bool file_changed(struct tokens *tokens)
{
    struct stat before = tokens->seen, *now = &tokens->seen;
    if (stat(tokens->path, now) < 0)
        *now = (struct stat){};
    return now->st_ino != before.st_ino || now->st_size != before.st_size ||
           now->st_ctim.tv_sec != before.st_ctim.tv_sec ||
           now->st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

/* A change is read once it has stood for a whole poll, since the file may be half written. */
static void look(struct timer *timer)
{
    struct tokens *tokens = OWNER(timer, struct tokens, poll);
    timer_start(tokens->loop, timer, POLL_SECONDS);
    bool changed = file_changed(tokens), settled = tokens->stale && !changed;
    tokens->stale = changed;
    if (!settled)
        return;
    struct caucus_error why;
    if (read_file(tokens, &why))
        log_write(tokens->log, CAUCUS_INFO, nullptr, "reloaded %s; subjects with a token: %u",
                  tokens->path, g_hash_table_size(tokens->roll.subjects));
    else
        log_write(tokens->log, CAUCUS_ERROR, nullptr, "the old tokens stay: %s", why.message);
}

static bool read_at_start(struct tokens *tokens, struct caucus_error *error)
{
    file_changed(tokens);
    return read_file(tokens, error) &&
           (g_hash_table_size(tokens->roll.subjects) > 0 ||
            fail(error, CAUCUS_INVALID, "%s has no tokens", tokens->path));
}

struct tokens *tokens_open(struct loop *loop, struct log *log, const char *path,
                           struct caucus_error *error)
{
    struct tokens *tokens = g_new(struct tokens, 1);
    *tokens =
        (struct tokens){loop, log, path, .names = g_string_chunk_new(1024), .poll.fire = look};
    if (!read_at_start(tokens, error))
        g_clear_pointer(&tokens, tokens_free);
    else if (S_ISREG(tokens->seen.st_mode)) /* a pipe can be read only once */
        timer_start(loop, &tokens->poll, POLL_SECONDS);
    return tokens;
}

void tokens_free(struct tokens *tokens)
{
    if (!tokens)
        return;
    timer_stop(tokens->loop, &tokens->poll);
    clear_roll(&tokens->roll);
    g_string_chunk_free(tokens->names);
    g_free(tokens);
}

const char *tokens_bearer(const struct tokens *tokens, const char *given)
{
    if (!given)
        return nullptr;
    g_autofree char *token = g_strchomp(g_strdup(given));
    g_autofree char *digest = digest_of(token);
    return g_hash_table_lookup(tokens->roll.subjects, digest);
}

bool tokens_signed(const struct tokens *tokens, const char *subject, const char *text,
                   const char *signature)
{
    const char *token = g_hash_table_lookup(tokens->roll.secrets, subject);
    if (!token)
        return false;
    g_autofree char *expected = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)token,
                                                          strlen(token), text, -1);
    g_autofree char *given = g_ascii_strdown(signature, -1);
    return strlen(given) == strlen(expected) && CRYPTO_memcmp(given, expected, strlen(given)) == 0;
}
