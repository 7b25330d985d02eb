/* database.h: an SQLite file with a versioned schema, and its prepared statements.
 * A connection belongs to one thread at a time. */
#pragma once

#include <stdint.h>

#include <sqlite3.h>

#include "caucus.h"

struct schema {
    const char *name; /* for messages, such as "journal" */
    int application_id;
    /* SQL that takes version N to N + 1, from an empty file; ends in nullptr. Only append. */
    const char *const *migrations;
    bool survives_power_loss; /* a commit waits for the disk; otherwise for the kernel only */
};

struct database;

/* Creates the file, private to the user, or checks and migrates it. A file that is damaged, foreign
 * or newer is refused by name and left as it is. With no `path`, it is in memory. */
struct database *database_open(const char *path, const struct schema *schema,
                               struct caucus_error *error);
/* One more connection to a file that database_open has accepted. */
struct database *database_reopen(const char *path, const struct schema *schema,
                                 struct caucus_error *error);
/* Accepts nullptr. */
void database_close(struct database *database);
sqlite3 *database_handle(struct database *database);

/* Returns `sql`, a string that never moves, prepared once and bound to one argument per letter:
 *   i  int64_t      d  double      t  const char *, or nullptr      b  const void *, size_t
 * Text and bytes are borrowed until the statement is reset. nullptr if it cannot be prepared. */
sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...);
/* Steps a query: true while it has a row. It resets itself at the end, and on an error, which
 * database_failed then reports; leaving earlier takes sqlite3_reset. Accepts nullptr. */
bool database_row(struct database *database, sqlite3_stmt *query);
/* database_query, run to its end. */
bool database_run(struct database *database, const char *sql, const char *types, ...);
/* The first column of a query's first row, as an integer; 0 if there is none. */
int64_t database_number(struct database *database, sqlite3_stmt *query);
/* Whether anything failed since the last call. The message is that of the first failure, and its
 * code is CAUCUS_OVERLOADED if another connection held the lock, else CAUCUS_STORAGE. */
bool database_failed(struct database *database, struct caucus_error *error);
