/* call.h: one run of Lua code in a coroutine of its own: a handler, a timer or a spawned function.
 * A script's calls take turns, and change places only where they wait. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/wait.h"

/* Why a call's coroutine yielded to the host. */
enum pause { PAUSE_NONE, PAUSE_WAITING, PAUSE_PREEMPTED };

struct call {
    struct script *script;
    lua_CFunction body;          /* the coroutine's function; it finds the call as `current` */
    struct call_request request; /* owns the arguments until the body has pushed them */
    call_done *done;
    void *context;
    uint64_t family; /* shared with all that it spawns */
    bool spawned;

    lua_State *thread; /* nullptr until the first turn */
    int thread_reference;
    GPtrArray *nested; /* the script's own coroutines that are paused with it, innermost first */
    enum pause pause;
    int ticks;
    struct wait wait;
    enum caucus_code doom; /* set to end it at its next turn */

    json_t *value; /* what the body leaves for `done` */
    const char *tag;

    struct timer deadline;
    GList link, ready_link;
};

/* Queues a call of `body`. The request's `handler` only names it in the log. */
struct call *call_new(struct script *script, lua_CFunction body, const struct call_request *request,
                      call_done *done, void *context);
/* Lets a waiting call go on. */
void call_wake(struct call *call);
/* Ends the call at its next turn with CAUCUS_CANCELLED or CAUCUS_LIMIT. Its `done` runs. */
void call_doom(struct call *call, enum caucus_code code);
/* Whether `L` runs for a call, and a yield from it would reach the host. */
bool call_can_yield(lua_State *L);

/* For script.c. */
void calls_take_turn(struct job *turn);
void calls_cancel_background(struct script *script);
void calls_end_all(struct script *script);
