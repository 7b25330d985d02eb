/* sandbox.h: the part of Lua's standard library that a script gets. */
#pragma once

#include "runtime/runtime.h"

/* Fills a new state's globals. Sets `require` only for a trusted script. May raise. */
void sandbox_open(lua_State *L);
