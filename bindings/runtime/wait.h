/* wait.h: the one way for a Lua function to wait.
 *
 *     struct wait *wait = wait_begin(L);                 may raise, so start nothing before it
 *     struct thing *thing = thing_start(..., wait);      its callback ends the wait
 *     return wait_suspend(L, thing_cancel, thing, timeout);
 *
 * Exactly one of two things then happens: the operation ends the wait, with one of the functions
 * below; or a timeout, reload, stop or cancellation calls `cancel`, after which the operation must
 * not touch the wait. The script goes on in a later job, never inside any of these. */
#pragma once

#include <math.h>

#include "runtime/hold.h"

/* What a wait ended with. */
struct outcome {
    /* Pushes the function's results, and returns how many. Its stack is as wait_suspend left it.
     * May raise. */
    int (*push)(lua_State *L, void *data);
    void (*release)(void *data); /* optional; runs once, whether or not `push` did */
    void *data;
};

struct wait {
    bool pending;
    void (*cancel)(void *operation);
    void *operation;
    struct timer timer;
    double timeout;
    struct outcome outcome;
    struct hold hold;
};

/* Raises where the script cannot wait, as at its top level or inside a sort. */
void check_can_wait(lua_State *L);
/* Raises just as check_can_wait does. */
struct wait *wait_begin(lua_State *L);
/* Yields. After `timeout` seconds (INFINITY for never) the results are nil, message, "timeout". */
int wait_suspend(lua_State *L, void (*cancel)(void *operation), void *operation, double timeout);
/* Yields, for a wait with no operation but time. */
int wait_sleep(lua_State *L, double seconds);

/* The operation keeps `bytes` more until the script has its results. If they pass the memory limit,
 * a later job cancels it, and the results are nil, message, "overloaded". */
void wait_hold(struct wait *wait, size_t bytes);

/* These end a wait, even before wait_suspend. */
void wait_finish(struct wait *wait, struct outcome outcome);
/* The result is `value`, of which the wait takes a reference of its own; nil for nullptr. */
void wait_succeed(struct wait *wait, json_t *value);
/* The results are nil, message, code. */
void wait_fail(struct wait *wait, const struct caucus_error *error);
/* One of the last two, shaped to be an operation's callback. */
void wait_answer(void *wait, json_t *value, const struct caucus_error *error);

/* For call.c: cancels the operation, and drops any outcome. */
void wait_abandon(struct wait *wait);
