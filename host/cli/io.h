/* io.h: a command's input files and its results. */
#pragma once

#include <jansson.h>

#include "cli/cli.h"

/* The text of a file, or of stdin for "-", less any byte order mark. The caller frees it. */
char *cli_read_text(const char *path, struct caucus_error *error);
/* The same, parsed. */
json_t *cli_read_json(const char *path, struct caucus_error *error);

/* These write to stdout, and fail if that does. */
enum exit_code cli_print(const GString *text);
enum exit_code cli_print_json(const json_t *value);
enum exit_code cli_flush();
