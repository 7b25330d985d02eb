/* runtime.h: the inside of a loaded script, for the files of bindings/.
 *
 * Any Lua call that allocates may longjmp. So Lua is entered only through script_protect or a
 * call's coroutine, and no C function that Lua runs holds a resource in a local alone. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include <lauxlib.h>
#include <lua.h>

#include "core/agent.h"

/* Why the running code is being stopped. */
enum overrun { OVERRUN_NONE, OVERRUN_CPU, OVERRUN_MEMORY };

struct guard {
    lua_State *volatile thread;  /* the coroutine on the CPU */
    volatile sig_atomic_t ticks; /* used since the last wait */
    volatile sig_atomic_t overrun;
    int ticks_allowed, ticks_at_entry;
    int unyieldable;              /* resumers under `thread` that cannot pass a yield on */
    int closing;                  /* nested calls of coroutine.close */
    char where[LUA_IDSIZE + 16];  /* "file:line: " of the overrun, if known */
    size_t used, allowed, in_use; /* bytes: now, at most, and after the last full collection */
    size_t crowded_at;            /* past this, it is time for another */
    size_t held;                  /* bytes that its operations keep outside Lua */
    size_t refused;               /* the size of the last allocation, if it was refused */
    struct script *interrupted;   /* the worker's running script before this one */
};

struct script {
    struct agent *agent;
    struct loop *loop;
    struct program *program;
    lua_State *main;
    struct guard guard;

    int returned;      /* registry reference to what the top level returned */
    uint32_t handlers; /* a bit for each of the agent's that is defined */
    bool has_purpose;  /* it has a handler of its own, or has given a default one work to do */
    bool started, retired;

    uint64_t calls_made;
    GQueue calls;         /* all that have not ended */
    GQueue ready;         /* those that can go on, in order */
    struct call *current; /* nullptr at the top level */
    struct job turn;      /* runs the ready ones */
    int spare_thread;     /* registry reference to a finished call's coroutine */
    int unnamed_timers, open_files;
    struct log_quota unheard; /* for the failures of spawned functions that nothing waits for */
    GQueue standing;
    GString *scratch; /* nullptr until script_scratch */
};

static inline struct script *script_of(lua_State *L)
{
    void *script;
    lua_getallocf(L, &script);
    return script;
}

static inline struct agent *agent_of(lua_State *L)
{
    return script_of(L)->agent;
}

/* Runs `body` under the guard, with `data` as light userdata at index 1. It cannot wait. */
bool script_protect(struct script *script, lua_CFunction body, void *data,
                    struct caucus_error *error);
/* Pushes the handler `name` as the script now has it. */
void script_push_handler(lua_State *L, const char *name);
/* Pops a function, which is the handler `name` of a script that loads without one of its own. */
void script_set_default_handler(lua_State *L, const char *name);
/* An empty buffer that the script owns, so a longjmp cannot leak it. Valid until the next use,
 * which any Lua code may make. */
GString *script_scratch(lua_State *L);
/* Between runs: frees it if it has grown, since it lies outside the memory limit. */
void script_trim_scratch(struct script *script);

/* Something that a version declares, such as a timer. It lives inside its owner. */
struct standing {
    void (*begin)(struct standing *standing); /* once the version is accepted, if it ever is */
    void (*end)(struct standing *standing);   /* exactly once: on retirement, or standing_end */
    bool early;                               /* it begins before the last version retires */
    GList link;
};

/* A retired version ends it at once. */
void standing_add(struct script *script, struct standing *standing);
/* Does nothing if it has ended. */
void standing_end(struct script *script, struct standing *standing);
