#include "cli/io.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

enum { MAX_FILE_BYTES = 256 * MEBIBYTE };

static bool read_all(FILE *file, const char *path, GString *text, struct caucus_error *error)
{
    char piece[64 * 1024];
    for (size_t length; (length = fread(piece, 1, sizeof piece, file)) > 0;) {
        if (memchr(piece, '\0', length))
            return fail(error, CAUCUS_INVALID, "%s is not text in UTF-8; is it UTF-16?", path);
        if (text->len + length > MAX_FILE_BYTES)
            return fail(error, CAUCUS_TOO_LARGE, "%s is larger than %d MiB", path,
                        MAX_FILE_BYTES / MEBIBYTE);
        g_string_append_len(text, piece, (gssize)length);
    }
    return !ferror(file) ||
           fail(error, CAUCUS_INVALID, "cannot read %s: %s", path, g_strerror(errno));
}

char *cli_read_text(const char *path, struct caucus_error *error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file) {
        fail(error, CAUCUS_INVALID, "cannot read %s: %s", path, g_strerror(errno));
        return nullptr;
    }
    GString *text = g_string_new(nullptr);
    bool whole = read_all(file, path, text, error);
    if (file != stdin)
        fclose(file);
    if (g_str_has_prefix(text->str, BYTE_ORDER_MARK))
        g_string_erase(text, 0, strlen(BYTE_ORDER_MARK));
    return g_string_free(text, !whole);
}

json_t *cli_read_json(const char *path, struct caucus_error *error)
{
    g_autofree char *text = cli_read_text(path, error);
    json_t *value = text ? json_parse(text, strlen(text), error) : nullptr;
    if (text && !value)
        fail(error, error->code, "%s: %s", path, error->message);
    return value;
}

static enum exit_code unwritten()
{
    if (errno == EPIPE) /* the reader has seen enough */
        return EXIT_FAILED;
    struct caucus_error error;
    fail(&error, CAUCUS_STORAGE, "cannot write the result: %s", g_strerror(errno));
    return cli_failure(&error);
}

enum exit_code cli_flush()
{
    return fflush(stdout) == 0 ? EXIT_DONE : unwritten();
}

enum exit_code cli_print(const GString *text)
{
    return fwrite(text->str, 1, text->len, stdout) == text->len ? cli_flush() : unwritten();
}

enum exit_code cli_print_json(const json_t *value)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    json_write(text, value);
    return cli_print(g_string_append_c(text, '\n'));
}
