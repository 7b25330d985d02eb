/* json_weight.h: judges JSON text before a library spends memory on it outside a script's limit. */
#pragma once

#include "runtime/runtime.h"

/* False, with CAUCUS_TOO_LARGE, if its values could never fit in the script. Does not raise. */
bool json_could_fit(lua_State *L, const char *text, size_t length, struct caucus_error *error);
