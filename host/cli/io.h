/* io.h: a command's input files and its results. */
#pragma once

#include <jansson.h>

#include "cli/cli.h"

/* Those of core/document.h, with a command's limit on size. */
char *cli_read_text(const char *path, struct caucus_error *error);
json_t *cli_read_json(const char *path, struct caucus_error *error);

/* These write to stdout, and fail if that does. */
enum exit_code cli_print(const GString *text);
enum exit_code cli_print_json(const json_t *value);
enum exit_code cli_flush();
