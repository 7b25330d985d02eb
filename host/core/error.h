/* error.h: fills in a struct caucus_error. */
#pragma once

#include <glib.h>

#include "caucus.h"

/* Returns false, so that a failing function can end with `return fail(...)`. `error` may be
 * nullptr, and an argument may point into it, to put context before an earlier message. */
bool fail(struct caucus_error *error, enum caucus_code code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
