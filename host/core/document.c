#include "core/document.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

static bool read_all(FILE *file, const char *path, unsigned most_mebibytes, GString *text,
                     struct caucus_error *error)
{
    char piece[64 * 1024];
    for (size_t length; (length = fread(piece, 1, sizeof piece, file)) > 0;) {
        if (memchr(piece, '\0', length))
            return fail(error, CAUCUS_INVALID, "%s is not text in UTF-8; is it UTF-16?", path);
        if (text->len + length > (size_t)most_mebibytes * MEBIBYTE)
            return fail(error, CAUCUS_TOO_LARGE, "%s is larger than %u MiB", path, most_mebibytes);
        g_string_append_len(text, piece, (gssize)length);
    }
    return !ferror(file) ||
           fail(error, CAUCUS_INVALID, "cannot read %s: %s", path, g_strerror(errno));
}

char *document_read_text(const char *path, unsigned most_mebibytes, struct caucus_error *error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file) {
        fail(error, CAUCUS_INVALID, "cannot read %s: %s", path, g_strerror(errno));
        return nullptr;
    }
    GString *text = g_string_new(nullptr);
    bool whole = read_all(file, path, most_mebibytes, text, error);
    if (file != stdin)
        fclose(file);
    if (g_str_has_prefix(text->str, BYTE_ORDER_MARK))
        g_string_erase(text, 0, strlen(BYTE_ORDER_MARK));
    return g_string_free(text, !whole);
}

json_t *document_read_json(const char *path, unsigned most_mebibytes, struct caucus_error *error)
{
    g_autofree char *text = document_read_text(path, most_mebibytes, error);
    json_t *value = text ? json_parse(text, strlen(text), error) : nullptr;
    if (text && !value)
        fail(error, error->code, "%s: %s", path, error->message);
    return value;
}
