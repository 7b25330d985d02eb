/* modules.h: the modules that the host offers to `require`. Each is made at its first use. */
#pragma once

#include "runtime/runtime.h"

struct store_write;
struct wait;

/* Pushes the function that makes the module `name`, if the host has one. */
bool module_push_opener(lua_State *L, const char *name);
/* The same, for a module of the embedder's. */
bool extension_push_opener(lua_State *L, const char *name);
/* Pushes their names as one string, for messages. */
const char *module_push_names(lua_State *L);
/* Pushes the arguments of a `native` call of `handler`, and returns how many. */
int module_push_arguments(lua_State *L, const char *handler, void *context);
int push_prompt_arguments(lua_State *L, void *context);

/* What mail sent by the running call would come of, and hold up. Not at the top level. */
struct cause current_cause(lua_State *L);

int open_caucus(lua_State *L);
int open_cjson(lua_State *L);
int open_cjson_safe(lua_State *L);
int open_delegation(lua_State *L);
int open_events(lua_State *L);
int open_fabric(lua_State *L);
int open_http(lua_State *L);
int open_json(lua_State *L);
int open_llm(lua_State *L);
int open_scratchpad(lua_State *L);
int open_tools(lua_State *L);
int open_voting(lua_State *L);

/* Makes a module whose policy is in Lua: runs the embedded file `path`, which gets a table of
 * `natives` and of the helpers in library.c. Returns 1. */
int open_library(lua_State *L, const char *path, const luaL_Reg *natives);

/* Waits until the write to the store that was begun with on_stored and `wait` is durable. With no
 * `write`, it has failed with `error`. Yields. */
int await_store(lua_State *L, struct wait *wait, struct store_write *write,
                const struct caucus_error *error);
void on_stored(void *wait);

/* These add functions to `caucus`, which is on top of the stack. */
void add_futures(lua_State *L);
void add_run(lua_State *L);
void add_store(lua_State *L);
void add_subject(lua_State *L);
void add_timers(lua_State *L);
/* And this to `caucus.events`. */
void add_machine(lua_State *L);
/* The same for `voting`. */
void add_tally(lua_State *L);
