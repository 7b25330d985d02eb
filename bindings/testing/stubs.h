/* stubs.h: a spec's answers to HTTP requests. The agent is at index 1. All of these may raise. */
#pragma once

#include <lua.h>

#include "testing/rig.h"

/* Gives the agent, which is on top of the stack, no stubs and no requests. */
void stubs_init(lua_State *L);
/* The pattern is at index 2, and the reply at 3. */
void stubs_add(lua_State *L);
/* Pushes a list of the requests so far; with a `pattern`, of those that match. */
void stubs_push_requests(lua_State *L, const char *pattern);
/* Raises if no stub matches. */
void stubs_answer(lua_State *L, struct rig *rig, struct exchange *exchange);
