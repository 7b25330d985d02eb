/* failure.h: words for a coroutine that has failed. Both work outside Lua, and never raise. */
#pragma once

#include "runtime/runtime.h"

/* From the error value on top of the coroutine's stack. */
void failure_describe(struct script *script, lua_State *thread, struct caucus_error *error);
/* The caller frees it. nullptr if it has no frame of the script's, or memory is short. */
char *failure_traceback(struct script *script, lua_State *thread);

/* For a protected function: pushes that traceback, or nil, from `level` up. */
void failure_push_traceback(lua_State *L, lua_State *thread, int level);
/* For a protected function: pushes the value at `index` as text. */
const char *failure_push_text(lua_State *L, int index);
