/* FILTER|DOCUMENT, both JSON. The SQL for a filter must never lose a document that matches it, and
 * if it claims to be exact, must pass no other. */
#include <sqlite3.h>

#include "core/json.h"
#include "fuzz.h"
#include "service/filter.h"

static bool selects(const char *sql, const char *value)
{
    static sqlite3 *database;
    if (!database)
        sqlite3_open(":memory:", &database);
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(database, sql, -1, &statement, nullptr) != SQLITE_OK)
        g_error("%s: %s", sqlite3_errmsg(database), sql);
    sqlite3_bind_text(statement, 1, value, -1, SQLITE_STATIC);
    bool selected = sqlite3_step(statement) == SQLITE_ROW;
    sqlite3_finalize(statement);
    return selected;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input rest = {(const char *)data, size}, first = take_field(&rest);
    json_auto_t *filter = json_parse(first.text, first.length, nullptr);
    json_auto_t *document = json_parse(rest.text, rest.length, nullptr);
    struct caucus_error error;
    if (!filter || !filter_prepare(filter, &error) || !json_is_object(document))
        return 0;
    bool matches = filter_matches(filter, document);
    const char *value = json_text_at(document, "a");
    if (!value && json_object_get(document, "a"))
        return 0; /* a column holds a string or nothing */

    g_autoptr(GString) sql = g_string_new("SELECT 1 FROM (SELECT ? AS a) WHERE ");
    bool exact = filter_to_sql(filter, (const char *const[]){"a", "a", nullptr}, sql);
    bool selected = selects(sql->str, value);
    g_assert_true(selected == matches || (selected && !exact));
    return 0;
}
