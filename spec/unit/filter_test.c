#include "service/filter.h"

#include <sqlite3.h>

enum { FILTERS = 3000, SEED = 11 };

static const char *const words[] = {"", "a", "ab", "it's", "é"};
static const char *const columns[] = {"x", "x", "y.z", "z", nullptr};

#define PICK(random, list) ((list)[g_rand_int_range(random, 0, G_N_ELEMENTS(list))])

static json_t *random_value(GRand *random)
{
    switch (g_rand_int_range(random, 0, 10)) {
    case 0: return json_null();
    case 1: return json_integer(1);
    default: return json_string(PICK(random, words));
    }
}

static json_t *random_condition(GRand *random)
{
    static const char *const names[] = {"$eq", "$ne", "$gt", "$gte", "$lt", "$lte"};
    switch (g_rand_int_range(random, 0, 6)) {
    case 0: return random_value(random);
    case 1: return json_pack("{s:b}", "$exists", g_rand_boolean(random));
    case 2:
        return json_pack("{s:[o, o]}", g_rand_boolean(random) ? "$in" : "$nin",
                         random_value(random), random_value(random));
    default: return json_pack("{s:o}", PICK(random, names), random_value(random));
    }
}

static json_t *random_filter(GRand *random, int depth)
{
    static const char *const paths[] = {"x", "x", "y.z", "y.z", "other"};
    json_t *filter = json_pack("{s:o}", PICK(random, paths), random_condition(random));
    if (depth > 0 && g_rand_boolean(random))
        json_object_set_new(filter, g_rand_boolean(random) ? "$or" : "$and",
                            json_pack("[o, o]", random_filter(random, depth - 1),
                                      random_filter(random, depth - 1)));
    return filter;
}

static const char *word_or_null(size_t index)
{
    return index < G_N_ELEMENTS(words) ? words[index] : nullptr;
}

/* Returns whether the filter's SQL was exact. */
static bool compare_on_every_document(sqlite3 *database, json_t *filter)
{
    g_autoptr(GString) sql = g_string_new("SELECT 1 FROM (SELECT ? AS x, ? AS z) WHERE ");
    bool exact = filter_to_sql(filter, columns, sql);
    sqlite3_stmt *query;
    g_assert_cmpint(sqlite3_prepare_v2(database, sql->str, -1, &query, nullptr), ==, SQLITE_OK);
    for (size_t x = 0; x <= G_N_ELEMENTS(words); x++) {
        for (size_t z = 0; z <= G_N_ELEMENTS(words); z++) {
            json_auto_t *document = json_pack("{s:s*, s:{s:s*}, s:s}", "x", word_or_null(x), "y",
                                              "z", word_or_null(z), "other", "a");
            sqlite3_bind_text(query, 1, word_or_null(x), -1, SQLITE_STATIC);
            sqlite3_bind_text(query, 2, word_or_null(z), -1, SQLITE_STATIC);
            bool selected = sqlite3_step(query) == SQLITE_ROW;
            sqlite3_reset(query);
            g_assert_true(filter_matches(filter, document) ? selected : !(selected && exact));
        }
    }
    sqlite3_finalize(query);
    return exact;
}

static void test_sql_agrees_with_matching()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    sqlite3 *database;
    g_assert_cmpint(sqlite3_open(":memory:", &database), ==, SQLITE_OK);
    int exact = 0;
    for (int i = 0; i < FILTERS; i++) {
        json_auto_t *filter = random_filter(random, 2);
        if (filter_prepare(filter, nullptr))
            exact += compare_on_every_document(database, filter);
    }
    g_assert_cmpint(exact, >, FILTERS / 10);
    sqlite3_close(database);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/filter/sql-agrees-with-matching", test_sql_agrees_with_matching);
    return g_test_run();
}
