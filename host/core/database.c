#include "core/database.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/error.h"

enum { BUSY_SECONDS = 5 };

struct database {
    sqlite3 *handle;
    char *name;
    GHashTable *statements; /* by the address of their SQL */
    struct caucus_error failure;
};

static bool note_failure(struct database *database)
{
    if (database->failure.code != CAUCUS_OK)
        return false;
    bool busy = sqlite3_errcode(database->handle) == SQLITE_BUSY;
    return fail(&database->failure, busy ? CAUCUS_OVERLOADED : CAUCUS_STORAGE, "%s: %s",
                database->name, sqlite3_errmsg(database->handle));
}

bool database_failed(struct database *database, struct caucus_error *error)
{
    if (database->failure.code == CAUCUS_OK)
        return false;
    fail(error, database->failure.code, "%s", database->failure.message);
    database->failure.code = CAUCUS_OK;
    return true;
}

static sqlite3_stmt *prepared(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(database->statements, sql);
    if (statement)
        return statement;
    sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr);
    if (statement)
        g_hash_table_insert(database->statements, (void *)sql, statement);
    else
        note_failure(database);
    return statement;
}

static sqlite3_stmt *bound(sqlite3_stmt *statement, const char *types, va_list values)
{
    for (int place = 1; statement && *types; place++, types++) {
        if (*types == 'i') {
            sqlite3_bind_int64(statement, place, va_arg(values, int64_t));
        } else if (*types == 'd') {
            sqlite3_bind_double(statement, place, va_arg(values, double));
        } else if (*types == 't') {
            sqlite3_bind_text(statement, place, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else {
            const void *bytes = va_arg(values, const void *);
            sqlite3_bind_blob64(statement, place, bytes, va_arg(values, size_t), SQLITE_STATIC);
        }
    }
    return statement;
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    sqlite3_stmt *query = bound(prepared(database, sql), types, values);
    va_end(values);
    return query;
}

static int step(struct database *database, sqlite3_stmt *query)
{
    int status = query ? sqlite3_step(query) : SQLITE_ERROR;
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        note_failure(database);
    if (status != SQLITE_ROW)
        sqlite3_reset(query);
    return status;
}

bool database_row(struct database *database, sqlite3_stmt *query)
{
    return step(database, query) == SQLITE_ROW;
}

bool database_run(struct database *database, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = bound(prepared(database, sql), types, values);
    va_end(values);
    int status;
    while ((status = step(database, statement)) == SQLITE_ROW)
        continue;
    return status == SQLITE_DONE;
}

static bool execute(struct database *database, const char *sql)
{
    return sqlite3_exec(database->handle, sql, nullptr, nullptr, nullptr) == SQLITE_OK ||
           note_failure(database);
}

int64_t database_number(struct database *database, sqlite3_stmt *query)
{
    int64_t number = database_row(database, query) ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return number;
}

static int number_from(struct database *database, const char *sql)
{
    return (int)database_number(database, database_query(database, sql, ""));
}

static int latest_version(const struct schema *schema)
{
    return (int)g_strv_length((char **)schema->migrations);
}

/* Only reads. Returns the file's version, or -1. */
static int inspect(struct database *database, const struct schema *schema)
{
    execute(database, "BEGIN");
    int version = number_from(database, "PRAGMA user_version");
    bool ours = number_from(database, "PRAGMA application_id") == schema->application_id;
    bool empty = number_from(database, "SELECT count(*) FROM sqlite_schema") == 0;
    bool sound = number_from(database, "SELECT quick_check = 'ok' FROM pragma_quick_check");
    execute(database, "COMMIT");

    struct caucus_error *failure = &database->failure;
    if (failure->code != CAUCUS_OK)
        fail(failure, CAUCUS_STORAGE, "cannot read the %s %s; it was left as it is", schema->name,
             failure->message);
    else if (version > latest_version(schema))
        fail(failure, CAUCUS_STORAGE,
             "%s was written by a newer Caucus (format %d; this one reads up to %d)",
             database->name, version, latest_version(schema));
    else if (!sound || version < 0)
        fail(failure, CAUCUS_STORAGE, "%s is damaged; it was left as it is", database->name);
    else if (!ours && !empty)
        fail(failure, CAUCUS_STORAGE, "%s is not a Caucus %s", database->name, schema->name);
    return failure->code == CAUCUS_OK ? version : -1;
}

/* Two processes that switch one new file to WAL would deadlock, so SQLite fails one at once. */
static bool use_write_ahead_log(struct database *database)
{
    double deadline = clock_steady() + BUSY_SECONDS;
    int status;
    while ((status = sqlite3_exec(database->handle, "PRAGMA journal_mode = WAL", nullptr, nullptr,
                                  nullptr)) == SQLITE_BUSY &&
           clock_steady() < deadline)
        sqlite3_sleep(1);
    return status == SQLITE_OK || note_failure(database);
}

static bool migrate(struct database *database, const struct schema *schema)
{
    if (!execute(database, "BEGIN IMMEDIATE"))
        return false;
    /* Read again under the lock: another process may have got here first. */
    for (int version = number_from(database, "PRAGMA user_version");
         version < latest_version(schema); version++) {
        g_autofree char *stamp = g_strdup_printf("PRAGMA application_id = %d; "
                                                 "PRAGMA user_version = %d",
                                                 schema->application_id, version + 1);
        if (!execute(database, schema->migrations[version]) || !execute(database, stamp))
            return false;
    }
    return execute(database, "COMMIT");
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static struct database *connect_to(const char *path)
{
    struct database *database = g_new0(struct database, 1);
    database->name = g_strdup(path ? path : ":memory:");
    database->statements = g_hash_table_new_full(nullptr, nullptr, nullptr, finalize);
    if (sqlite3_open_v2(database->name, &database->handle,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr) == SQLITE_OK)
        sqlite3_busy_timeout(database->handle, BUSY_SECONDS * 1000);
    else
        note_failure(database);
    return database;
}

static void set_durability(struct database *database, const struct schema *schema)
{
    execute(database, schema->survives_power_loss ? "PRAGMA synchronous = FULL"
                                                  : "PRAGMA synchronous = NORMAL");
}

static struct database *unless_failed(struct database *database, struct caucus_error *error)
{
    if (!database_failed(database, error))
        return database;
    database_close(database);
    return nullptr;
}

struct database *database_open(const char *path, const struct schema *schema,
                               struct caucus_error *error)
{
    /* SQLite's side files copy this mode. Not open and close: a close would drop the locks that
     * another connection of this process holds on the file. */
    if (path && mknod(path, S_IFREG | 0600, 0) < 0 && errno != EEXIST) {
        fail(error, CAUCUS_STORAGE, "cannot create %s: %s", path, g_strerror(errno));
        return nullptr;
    }
    struct database *database = connect_to(path);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    int version = inspect(database, schema);
    if (version >= 0) {
        sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
        set_durability(database, schema);
        /* At every opening, since a restored copy may have come without one. */
        if (use_write_ahead_log(database) && version < latest_version(schema))
            migrate(database, schema);
    }
    return unless_failed(database, error);
}

struct database *database_reopen(const char *path, const struct schema *schema,
                                 struct caucus_error *error)
{
    struct database *database = connect_to(path);
    set_durability(database, schema);
    return unless_failed(database, error);
}

void database_close(struct database *database)
{
    if (!database)
        return;
    g_hash_table_destroy(database->statements);
    sqlite3_close(database->handle);
    g_free(database->name);
    g_free(database);
}

sqlite3 *database_handle(struct database *database)
{
    return database->handle;
}
