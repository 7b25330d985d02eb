/* readable.h: which files a script that is not trusted may read. */
#pragma once

#include <limits.h>

#include "runtime/runtime.h"

/* Whether `real`, a path free of links, is in a folder that the script may read. */
bool readable_folder(const struct script *script, const char *real);
/* Fills `real` with the path of a regular file, free of links. A failure's message starts with
 * `path`, and errno is set as by open. */
bool readable_resolve(const struct script *script, const char *path, char real[PATH_MAX],
                      struct caucus_error *error);
