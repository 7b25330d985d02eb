#include "core/journal_schema.h"

#include <stddef.h>

/* Times are seconds since 1970. */
static const char *const migrations[] = {
    /* An agent's number is also the byte of agents.lock that its process holds. */
    "CREATE TABLE agents (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);"
    "CREATE TABLE store (agent INTEGER, key TEXT, value TEXT NOT NULL,"
    "  PRIMARY KEY (agent, key)) WITHOUT ROWID;"

    /* A voter is an agent at one voting service. It has missed nothing before `heard_until`. */
    "CREATE TABLE voters (number INTEGER PRIMARY KEY, agent INTEGER NOT NULL,"
    "  service TEXT NOT NULL, first_run REAL NOT NULL, heard_until REAL NOT NULL,"
    "  UNIQUE (agent, service));"
    /* An election moves from the first table, which stays small, to the second. */
    "CREATE TABLE elections (voter INTEGER, task TEXT, phase TEXT NOT NULL, since REAL NOT NULL,"
    "  attempts INTEGER NOT NULL, vote_id TEXT, ballot TEXT, invitation BLOB,"
    "  PRIMARY KEY (voter, task)) WITHOUT ROWID;"
    "CREATE TABLE finished (voter INTEGER, task TEXT, at INTEGER NOT NULL,"
    "  PRIMARY KEY (voter, task)) WITHOUT ROWID;",
    nullptr,
};

const struct schema journal_schema = {
    .name = "journal",
    .application_id = 0x4341554A, /* "CAUJ" */
    .migrations = migrations,
};
