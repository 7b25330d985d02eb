#include "cli/io.h"

#include <errno.h>
#include <stdio.h>

#include "core/document.h"
#include "core/error.h"
#include "core/json.h"

constexpr unsigned MAX_FILE_MEBIBYTES = 256;

char *cli_read_text(const char *path, struct caucus_error *error)
{
    return document_read_text(path, MAX_FILE_MEBIBYTES, error);
}

json_t *cli_read_json(const char *path, struct caucus_error *error)
{
    return document_read_json(path, MAX_FILE_MEBIBYTES, error);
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
