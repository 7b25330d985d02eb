/* launch.h: runs a program for a script, in its turn and within its memory limit. */
#pragma once

#include "net/child.h"
#include "runtime/runtime.h"

/* What it points to must lie on the Lua stack, or be static. */
struct launch {
    struct child_request request;
    const struct part_type *turnstile;
    bool inherits;                           /* the host's environment, less its secrets */
    double timeout;                          /* the wait for its turn included */
    int (*push)(lua_State *L, void *result); /* of a struct child_result */
};

/* Yields. The results are those of `push`, or nil, message, code. */
int launch(lua_State *L, const struct launch *plan);
