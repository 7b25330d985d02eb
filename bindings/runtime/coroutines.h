/* coroutines.h: a script's own coroutines. Our resume passes the host's yields up through them, so
 * waiting works inside one, and tells the guard which is running, so none escapes it. */
#pragma once

#include "runtime/runtime.h"

/* Kept in each coroutine's extra space. */
struct coroutine_marks {
    bool held;   /* it is running, or paused by the host: not the script's to resume or close */
    bool broken; /* it overran, and none of its code may run again */
};

static inline struct coroutine_marks *coroutine_marks(lua_State *thread)
{
    return lua_getextraspace(thread);
}

/* Replaces resume, wrap, close and status in the library at the top of the stack, and xpcall. */
void coroutines_install(lua_State *L);
/* Under the guard: closes `thread` on behalf of `L`. Returns its status, and never raises. */
int coroutine_close(lua_State *L, lua_State *thread);
