/* write_back.h: gets a journal's commits onto the disk. Syncs and checkpoints wait for the disk, so
 * they run off the loop. Every commit is synced within a second, and sooner on request. */
#pragma once

#include "core/database.h"
#include "core/worker.h"

struct write_back;

/* Syncs are numbered from 1, and each covers the commits from before it began. */
typedef void write_back_synced(void *context, uint64_t sync, const struct caucus_error *error);

/* `database` must be a file, and outlive it. */
struct write_back *write_back_new(struct worker *worker, struct database *database,
                                  write_back_synced *synced, void *context,
                                  struct caucus_error *error);
/* Waits for a last sync. Accepts nullptr. */
void write_back_free(struct write_back *self);

/* For one more who waits. Returns the number of the sync that will cover every commit so far. */
uint64_t write_back_ask(struct write_back *self);
