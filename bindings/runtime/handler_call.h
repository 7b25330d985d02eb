/* handler_call.h: values that a handler returns with a mark, which the host reads as its `tag`. */
#pragma once

#include "runtime/runtime.h"

/* Replaces the value on top of the stack with a marked one. `tag` is a literal. */
void mark_with_tag(lua_State *L, const char *tag);
/* If the value at `index` is marked, replaces it with the plain one and returns the tag. */
const char *remove_tag(lua_State *L, int index);
