#include <string.h>
#include <unistd.h>

#include <glib.h>

#include "core/database.h"

#define FIRST "CREATE TABLE notes (text TEXT)"
#define SECOND "ALTER TABLE notes ADD COLUMN stars INTEGER NOT NULL DEFAULT 3"

static const struct schema old = {"notebook", 7, (const char *const[]){FIRST, nullptr}, false};
static const struct schema new = {"notebook", 7, (const char *const[]){FIRST, SECOND, nullptr},
                                  false};
static const struct schema broken = {
    "notebook", 7, (const char *const[]){FIRST, SECOND, "NONSENSE", nullptr}, false};

struct fixture {
    char *folder, *path;
};

static void set_up(struct fixture *fixture, const void *)
{
    fixture->folder = g_dir_make_tmp("caucus-XXXXXX", nullptr);
    fixture->path = g_build_filename(fixture->folder, "notes.db", nullptr);
    struct database *database = database_open(fixture->path, &old, nullptr);
    g_assert_true(database_run(database, "INSERT INTO notes VALUES (?)", "t", "kept"));
    database_close(database);
}

static void tear_down(struct fixture *fixture, const void *)
{
    const char *const endings[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *file = g_strconcat(fixture->path, endings[i], nullptr);
        unlink(file);
    }
    g_assert_no_errno(rmdir(fixture->folder));
    g_free(fixture->path);
    g_free(fixture->folder);
}

static int64_t ask(const struct fixture *fixture, const struct schema *schema, const char *sql)
{
    struct database *database = database_open(fixture->path, schema, nullptr);
    g_assert_nonnull(database);
    int64_t number = database_number(database, database_query(database, sql, ""));
    database_close(database);
    return number;
}

static void test_migration_keeps_rows(struct fixture *fixture, const void *)
{
    g_assert_cmpint(ask(fixture, &new, "SELECT stars FROM notes WHERE text = 'kept'"), ==, 3);
    struct caucus_error error;
    g_assert_null(database_open(fixture->path, &old, &error));
    g_assert_nonnull(strstr(error.message, "newer Caucus (format 2; this one reads up to 1)"));
}

static void test_failed_migration_changes_nothing(struct fixture *fixture, const void *)
{
    g_assert_null(database_open(fixture->path, &broken, nullptr));
    g_assert_cmpint(ask(fixture, &old, "SELECT count(*) FROM pragma_table_info('notes')"), ==, 1);
    g_assert_cmpint(ask(fixture, &old, "SELECT count(*) FROM notes"), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add("/database/a migration keeps the rows", struct fixture, nullptr, set_up,
               test_migration_keeps_rows, tear_down);
    g_test_add("/database/a failed migration changes nothing", struct fixture, nullptr, set_up,
               test_failed_migration_changes_nothing, tear_down);
    return g_test_run();
}
