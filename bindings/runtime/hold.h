/* hold.h: counts what an operation keeps outside Lua against its script's memory limit. */
#pragma once

#include "runtime/runtime.h"

/* Lives inside its operation. Set the first two fields and zero the rest. */
struct hold {
    struct script *script;
    /* Runs in a later job if the bytes do not fit. It ends the operation, and releases the hold. */
    void (*overflow)(struct hold *hold, const struct caucus_error *error);
    size_t bytes;
    struct job weigh;
};

/* The operation now keeps `bytes` in all. */
void hold_resize(struct hold *hold, size_t bytes);
/* The operation has ended: its bytes still count, but `overflow` will not run. */
void hold_settle(struct hold *hold);
/* Accepts a zeroed hold. */
void hold_release(struct hold *hold);
