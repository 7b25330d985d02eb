/* secret_file.h: a file that only its owner may read, for a secret that cannot be had twice. */
#pragma once

#include "caucus.h"

/* Finds out now whether secret_file_write would work, and creates the folder if need be. Returns
 * the path with that folder resolved, so that two can be compared; the caller frees it. */
char *secret_file_reserve(const char *path, bool replace, struct caucus_error *error);
/* Writes `text`, ended by a newline, with mode 0600 and in one step. */
bool secret_file_write(const char *path, const char *text, struct caucus_error *error);
