/* guard.h: keeps a script within its CPU time and memory. No hook stands while it behaves: the
 * worker's ticker sets one when it has run long, and the hook makes it yield. */
#pragma once

#include "runtime/runtime.h"

void guard_init(struct guard *guard, const struct caucus_config *config);
/* Raise the memory limit for one call, and lower it again. */
void guard_lend(struct guard *guard, size_t bytes);
void guard_reclaim(struct guard *guard, size_t bytes);
/* The lua_Alloc of a script, which is its user data. */
void *guard_allocate(void *script, void *block, size_t old_size, size_t size);

/* Every run of Lua code lies between these. `ticks` is what the work has used since it last waited,
 * and guard_leave returns the new total. */
void guard_enter(struct script *script, lua_State *thread, int ticks);
int guard_leave(struct script *script);
/* Control passes to another coroutine of the same script. */
void guard_switch(struct script *script, lua_State *thread);

/* Raises if the running code has overrun. Call it in any C loop whose length a script sets. */
void guard_check(lua_State *L);
/* Describes an overrun, or a failure with LUA_ERRMEM, naming the flag that raises the limit. */
void guard_explain(const struct script *script, struct caucus_error *error);

/* Between runs: collects garbage that would otherwise lie in an idle agent. */
void guard_tidy(struct script *script);
/* Whether the script is within its limit with what its waits hold. A small share always is: that
 * meets the limit when it enters Lua. */
bool guard_can_hold(const struct guard *guard);
/* Between runs: frees all garbage. */
void guard_collect(struct script *script);
/* After a failure for lack of memory: collects, and renews the agent if that does not help and no
 * call is left. Returns whether there is room again. */
bool guard_recover(struct script *script);
