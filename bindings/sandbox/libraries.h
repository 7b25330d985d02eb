/* libraries.h: the parts of the sandbox, for its own files. All of these may raise. */
#pragma once

#include "runtime/runtime.h"

/* Each changes the stock library on top of the stack. */

/* For every script: functions in C never see the hook, so these look at the guard themselves. */
void guard_string_library(lua_State *L);
void guard_table_library(lua_State *L);
/* For a script that is not trusted. */
void confine_base_library(lua_State *L);
void confine_io_library(lua_State *L);

/* In a wrapper: goes on as the stock function, which must have no upvalue of its own. */
int continue_as_stock(lua_State *L);
/* Raises, naming the flag. */
[[noreturn]] void raise_untrusted(lua_State *L, const char *what);
/* Sends the string on top of the stack to the embedder's output. */
void send_output(lua_State *L);
