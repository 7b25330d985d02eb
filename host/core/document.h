/* document.h: a file that a user names, read whole. It blocks, so it is for commands and specs. */
#pragma once

#include <jansson.h>

#include "caucus.h"

/* The text of a file or a pipe, or of stdin for "-", less any byte order mark. The caller frees it.
 * A failure's message names the path. */
char *document_read_text(const char *path, unsigned most_mebibytes, struct caucus_error *error);
/* The same, parsed. */
json_t *document_read_json(const char *path, unsigned most_mebibytes, struct caucus_error *error);
