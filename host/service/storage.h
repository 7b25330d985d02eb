/* storage.h: the service's database, and the threads that keep the disk off the loop. */
#pragma once

#include "core/config.h"
#include "core/database.h"
#include "core/loop.h"

struct storage;

/* Lives inside its owner, which must last until `done`. Set both functions and zero the rest. */
struct chore {
    /* On another thread, in a transaction. It returns at its first statement that fails. */
    void (*work)(struct chore *chore, struct database *database);
    /* On the loop. `error` is nullptr if the work succeeded and, for a write, is on the disk. */
    void (*done)(struct chore *chore, const struct caucus_error *error);
    GList link;
};

/* Refuses a state folder that another service is using. */
struct storage *storage_open(struct loop *loop, struct log *log, const struct caucus_config *config,
                             struct caucus_error *error);
/* While it is idle. Accepts nullptr. */
void storage_close(struct storage *storage);
bool storage_idle(const struct storage *storage);

/* Writes keep their order. Those that gather during one commit share the next, and its fate. */
void storage_write(struct storage *storage, struct chore *chore);
/* For reading that may take long. */
void storage_read(struct storage *storage, struct chore *chore);
/* Does the chore, `done` included, before it returns. */
void storage_read_now(struct storage *storage, struct chore *chore);
/* The loop's own connection, for short reads of what has been committed. */
struct database *storage_peek(struct storage *storage);
