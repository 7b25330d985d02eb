/* journal.h: a worker's way to make things durable. What is saved during one turn of the loop goes
 * into one transaction. If that fails, as on a full disk, it is tried until it succeeds, so whoever
 * waits for `saved` simply waits longer. */
#pragma once

#include "core/database.h"
#include "core/worker.h"

struct journal;

/* Lives inside the thing to be saved. Set the first three fields and zero the rest. */
struct journal_entry {
    /* Writes the owner's present state, so changes within a turn cost one write. It may run more
     * than once. The journal notices a failure by itself. */
    void (*write)(struct journal_entry *entry, struct database *database);
    /* Optional. That state is committed. */
    void (*saved)(struct journal_entry *entry);
    /* Then `saved` also waits until a power cut could not undo it. `write` may set this. */
    bool awaits_disk;
    uint64_t sync;
    GQueue *list;
    GList link;
};

/* Opened at first use; the worker owns it. */
struct journal *journal_of(struct worker *worker, struct caucus_error *error);
/* For reading, and for the rare write that cannot wait for a turn. */
struct database *journal_database(struct journal *journal);

void journal_save(struct journal *journal, struct journal_entry *entry);
/* Within 50 ms, for a change that is harmless to lose and may soon be outdated. */
void journal_save_soon(struct journal *journal, struct journal_entry *entry);
/* For an owner that is going away: has one last try at an unsaved entry, with no `saved`. */
void journal_withdraw(struct journal *journal, struct journal_entry *entry);
/* Whether something is about to be committed, as opposed to nothing or a failing disk. */
bool journal_flushing(const struct journal *journal);

/* Between journal_save and `saved`. */
static inline bool journal_pending(const struct journal_entry *entry)
{
    return entry->list != nullptr;
}
