/* reference.h: the tokens that stand for files in ScratchPad. */
#pragma once

#include <jansson.h>

#include "caucus.h"

/* An array of the tokens in `text`, in order and unchanged. `text[length]` is NUL. */
json_t *references_find(const char *text, size_t length);
/* What a token says, with `form` "full" or "short". If malformed, nullptr and CAUCUS_INVALID. */
json_t *reference_parse(const char *token, struct caucus_error *error);
