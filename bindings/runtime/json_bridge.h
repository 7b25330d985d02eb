/* json_bridge.h: the one crossing between JSON and Lua values. Nothing changes on the way: an array
 * carries a metatable, so that an empty one stays an array, and null is a light userdata, as in
 * lua-cjson. All of these may raise. */
#pragma once

#include "runtime/runtime.h"

#define JSON_ARRAY_TYPE "json.array"

/* `value` must have an owner that survives a longjmp. */
void json_push(lua_State *L, json_t *value);
/* Takes `value`, which has no such owner. */
void json_push_owned(lua_State *L, json_t *value);
/* Pushes the value that the string at `index` spells, or nil, message, code. Returns how many. */
int json_push_decoded(lua_State *L, int index);
/* A Lua function, from a light userdata of a GPtrArray of JSON texts to one array. May yield. */
int json_push_list(lua_State *L);
void json_push_null(lua_State *L);
/* Makes the table on top of the stack an array. */
void json_mark_array(lua_State *L);

/* The value at `index` as JSON text, in the script's scratch buffer; keys are sorted. Raises,
 * naming the place, if it is not data or would take more than `limit` bytes. */
GString *json_encode(lua_State *L, int index, size_t limit);
/* The same for a state that is not a script's, into `out`. Pushing works in any state. */
GString *json_encode_foreign(lua_State *L, int index, GString *out);
/* json_encode as a tree, which the caller owns. It raises, if at all, before the tree exists. */
json_t *json_take(lua_State *L, int index);
