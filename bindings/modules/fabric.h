/* fabric.h: what the files of `caucus.fabric` share. */
#pragma once

#include "fabric/envelope.h"
#include "fabric/trace.h"
#include "runtime/runtime.h"

/* The running call's, or nullptr. */
struct trace *current_trace(lua_State *L);
/* For a call to a model: `given` (name, value, ..., nullptr) and the running call's trace, unless
 * `given` has one of its own. Pushes the owner of the result, if that is not `given`. */
const char **push_traced_headers(lua_State *L, const char **given);
/* Raises unless `text` is nullptr or a tool call's id. */
const char *check_tool_call_id(lua_State *L, const char *text);
/* The string at `text`, and the option `attachments` of the table at `options`. Pushes the two
 * values that own the result. */
struct content push_content(lua_State *L, int text, int options);
/* Pushes true, or nil, message, code. Returns how many. */
int push_verdict(lua_State *L, bool good, const struct caucus_error *error);

int fabric_find_agent(lua_State *L);
int fabric_prompt(lua_State *L);
int fabric_ask(lua_State *L);
