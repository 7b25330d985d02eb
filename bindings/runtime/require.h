/* require.h: how a script gets code: the host's modules, and files beside it. */
#pragma once

#include "runtime/runtime.h"

/* Sets the global `require`. For a trusted script, Lua's own remains as the last resort. */
void require_install(lua_State *L);
/* Pushes the script's function, or that of the file `module` beside it. Never raises. */
bool push_chunk(lua_State *L, const char *module, struct caucus_error *error);
