#include "service/filter.h"

#include <string.h>

#include <sqlite3.h>

#include "core/error.h"
#include "core/json.h"

/* Each document may be put to every test. SQLite's parser also limits the depth. */
enum { MAX_TESTS = 200, MAX_VALUES = 10000, MAX_NESTING = 8 };

enum test { EQ, NE, GT, GTE, LT, LTE, IN, NIN, EXISTS, OPERATORS };

static const struct {
    const char *name, *sql;
} operators[OPERATORS] = {
    {"$eq", "="},   {"$ne", "IS NOT"}, {"$gt", ">"},      {"$gte", ">="},       {"$lt", "<"},
    {"$lte", "<="}, {"$in", "IN"},     {"$nin", nullptr}, {"$exists", nullptr},
};

static enum test operator_named(const char *name)
{
    enum test which = 0;
    while (which < OPERATORS && strcmp(operators[which].name, name) != 0)
        which++;
    return which;
}

/* Otherwise the condition is a value to be equal to. */
static bool has_operators(json_t *condition)
{
    for (void *at = json_object_iter(condition); at; at = json_object_iter_next(condition, at))
        if (*json_object_iter_key(at) == '$')
            return true;
    return false;
}

static bool is_junction(const char *key)
{
    return strcmp(key, "$or") == 0 || strcmp(key, "$and") == 0;
}

/* Numbers, then strings, then the rest. Values that are equal are level, as are some others. */
static int rough_order(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return (json_number_value(a) > json_number_value(b)) -
               (json_number_value(a) < json_number_value(b));
    if (json_is_string(a) && json_is_string(b))
        return strcmp(json_string_value(a), json_string_value(b));
    if (json_is_number(a) || json_is_number(b))
        return json_is_number(b) - json_is_number(a);
    return json_is_string(b) - json_is_string(a);
}

/* Preparing */

static int order_items(const void *first, const void *second)
{
    return rough_order(*(json_t *const *)first, *(json_t *const *)second);
}

struct weight {
    size_t tests, values;
};

static bool refuse_operator(const char *name, struct caucus_error *error)
{
    return fail(error, CAUCUS_INVALID,
                "Unsupported operator: %s. A filter may have $or and $and, and a field $eq, $ne, "
                "$gt, $gte, $lt, $lte, $in, $nin and $exists.",
                name);
}

static bool check_operators(json_t *condition, struct weight *weight, struct caucus_error *error)
{
    const char *name;
    json_t *operand;
    json_object_foreach(condition, name, operand) {
        enum test which = operator_named(name);
        bool ordering = which >= GT && which <= LTE;
        if (which == OPERATORS)
            return refuse_operator(name, error);
        if ((which == IN || which == NIN) && !json_is_array(operand))
            return fail(error, CAUCUS_INVALID, "%s needs a list", name);
        if (which == EXISTS && !json_is_boolean(operand) && !json_is_number(operand))
            return fail(error, CAUCUS_INVALID, "%s needs true or false", name);
        if (ordering && !json_is_string(operand) && !json_is_number(operand))
            return fail(error, CAUCUS_INVALID, "%s needs a string or a number", name);
        weight->tests++;
        weight->values += json_array_size(operand);
        if ((which == IN || which == NIN) && weight->values <= MAX_VALUES)
            json_array_sort(operand, order_items);
    }
    return true;
}

static bool check_filter(json_t *filter, int depth, struct weight *weight,
                         struct caucus_error *error)
{
    if (!json_is_object(filter))
        return fail(error, CAUCUS_INVALID, "a filter must be an object");
    if (depth > MAX_NESTING)
        return fail(error, CAUCUS_INVALID, "$or and $and nest at most %d deep", MAX_NESTING);
    const char *key;
    json_t *condition;
    json_object_foreach(filter, key, condition) {
        weight->tests += is_junction(key) ? json_array_size(condition) : 1;
        if (!is_junction(key)) {
            if (*key == '$')
                return refuse_operator(key, error);
            if (has_operators(condition) && !check_operators(condition, weight, error))
                return false;
            continue;
        }
        if (json_array_size(condition) == 0)
            return fail(error, CAUCUS_INVALID, "%s needs a list of one or more filters", key);
        for (size_t i = 0; i < json_array_size(condition); i++)
            if (!check_filter(json_array_get(condition, i), depth + 1, weight, error))
                return false;
    }
    return true;
}

bool filter_prepare(json_t *filter, struct caucus_error *error)
{
    struct weight weight = {};
    return check_filter(filter, 0, &weight, error) &&
           ((weight.tests <= MAX_TESTS && weight.values <= MAX_VALUES) ||
            fail(error, CAUCUS_INVALID, "a filter may have %d parts and list %d values", MAX_TESTS,
                 MAX_VALUES));
}

/* Matching */

static int compare_numbers(const json_t *a, const json_t *b)
{
    if (json_is_integer(a) && json_is_integer(b))
        return (json_integer_value(a) > json_integer_value(b)) -
               (json_integer_value(a) < json_integer_value(b));
    return rough_order(a, b);
}

/* `value` is nullptr for a field that is absent, which equals null. */
static bool equal(const json_t *value, const json_t *operand)
{
    if (json_is_number(value) && json_is_number(operand))
        return compare_numbers(value, operand) == 0;
    return value ? json_equal(value, operand) : json_is_null(operand);
}

static bool ordered(const json_t *value, enum test which, const json_t *operand)
{
    int order;
    if (json_is_number(value) && json_is_number(operand))
        order = compare_numbers(value, operand);
    else if (json_is_string(value) && json_is_string(operand))
        order = strcmp(json_string_value(value), json_string_value(operand));
    else
        return false;
    return order == 0 ? which == GTE || which == LTE : (order > 0) == (which <= GTE);
}

static bool listed(const json_t *value, const json_t *sorted)
{
    size_t first = 0;
    for (size_t end = json_array_size(sorted); first < end;) {
        size_t middle = first + (end - first) / 2;
        if (rough_order(json_array_get(sorted, middle), value) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    for (const json_t *item;
         (item = json_array_get(sorted, first)) && rough_order(item, value) == 0; first++)
        if (equal(value, item))
            return true;
    return false;
}

static bool passes(const json_t *value, enum test which, const json_t *operand)
{
    if (which == EXISTS)
        return value != nullptr;
    if (which == IN)
        return listed(value, operand);
    return which == EQ ? equal(value, operand) : ordered(value, which, operand);
}

/* Whether anything at the dotted `path`, which is nullptr at its end, passes. A list stands for
 * itself and for each of its items. */
static bool any_passes(const json_t *value, const char *path, enum test which,
                       const json_t *operand)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        if (path ? json_is_object(item) && any_passes(item, path, which, operand)
                 : passes(item, which, operand))
            return true;
    }
    if (!path)
        return passes(value, which, operand);
    size_t length = strcspn(path, ".");
    const char *rest = path[length] ? path + length + 1 : nullptr;
    if (!json_is_array(value))
        return any_passes(json_object_getn(value, path, length), rest, which, operand);
    return length > 0 && strspn(path, "0123456789") == length &&
           any_passes(json_array_get(value, g_ascii_strtoull(path, nullptr, 10)), rest, which,
                      operand);
}

static bool field_matches(json_t *document, const char *path, json_t *condition)
{
    if (!has_operators(condition))
        return any_passes(document, path, EQ, condition);
    const char *name;
    json_t *operand;
    json_object_foreach(condition, name, operand) {
        enum test which = operator_named(name);
        bool negated = which == NE || which == NIN ||
                       (which == EXISTS && !json_is_true(operand) && !json_number_value(operand));
        which = which == NE ? EQ : which == NIN ? IN : which;
        if (any_passes(document, path, which, operand) == negated)
            return false;
    }
    return true;
}

static bool junction_matches(json_t *document, const char *key, json_t *filters)
{
    bool any = strcmp(key, "$or") == 0;
    for (size_t i = 0; i < json_array_size(filters); i++)
        if (filter_matches(json_array_get(filters, i), document) == any)
            return any;
    return !any;
}

bool filter_matches(json_t *filter, json_t *document)
{
    const char *key;
    json_t *condition;
    json_object_foreach(filter, key, condition)
        if (!(is_junction(key) ? junction_matches : field_matches)(document, key, condition))
            return false;
    return true;
}

/* SQL. A test that cannot be put to a column is left out, which can only let more through. */

static bool append_literal(GString *sql, const json_t *value)
{
    if (!json_text(value))
        return false;
    char *quoted = sqlite3_mprintf("%Q", json_string_value(value));
    g_string_append(sql, quoted);
    sqlite3_free(quoted);
    return true;
}

static bool append_test(GString *sql, const char *column, enum test which, json_t *operand)
{
    if (!operators[which].sql)
        return false;
    size_t start = sql->len;
    g_string_append_printf(sql, " AND %s %s (", column, operators[which].sql);
    bool exact = which == IN || append_literal(sql, operand);
    for (size_t i = 0; exact && which == IN && i < json_array_size(operand); i++)
        exact = append_literal(g_string_append(sql, i ? "," : ""), json_array_get(operand, i));
    g_string_append_c(sql, ')');
    if (!exact)
        g_string_truncate(sql, start);
    return exact;
}

static bool append_field(GString *sql, const char *const *columns, const char *path,
                         json_t *condition)
{
    while (*columns && strcmp(*columns, path) != 0)
        columns += 2;
    if (!*columns)
        return false;
    if (!has_operators(condition))
        return append_test(sql, columns[1], EQ, condition);
    bool exact = true;
    const char *name;
    json_t *operand;
    json_object_foreach(condition, name, operand)
        exact &= append_test(sql, columns[1], operator_named(name), operand);
    return exact;
}

static bool append_junction(GString *sql, const char *const *columns, const char *key,
                            json_t *filters)
{
    bool exact = true;
    for (size_t i = 0; i < json_array_size(filters); i++) {
        g_string_append(sql, i == 0 ? " AND (" : strcmp(key, "$or") == 0 ? " OR " : " AND ");
        exact &= filter_to_sql(json_array_get(filters, i), columns, sql);
    }
    g_string_append_c(sql, ')');
    return exact;
}

bool filter_to_sql(json_t *filter, const char *const *columns, GString *sql)
{
    bool exact = true;
    const char *key;
    json_t *condition;
    g_string_append(sql, "(TRUE");
    json_object_foreach(filter, key, condition)
        exact &= (is_junction(key) ? append_junction : append_field)(sql, columns, key, condition);
    g_string_append_c(sql, ')');
    return exact;
}
