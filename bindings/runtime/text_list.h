/* text_list.h: Lua tables as arrays of C strings that end in nullptr. Each function replaces the
 * table on top of the stack with the owner of its result, which later changes to the table do not
 * touch. Numbers and booleans are spelt out. Anything else raises, with `what` in the message. */
#pragma once

#include "runtime/runtime.h"

/* From a list. */
const char **to_text_list(lua_State *L, const char *what);
/* Name, value, name, value, in the order of the names. A value that is a list repeats its name. */
const char **to_text_pairs(lua_State *L, const char *what);
