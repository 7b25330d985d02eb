#include "service/terms.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

enum { DEFAULT_DURATION = 5 };
/* A larger number of seconds was surely meant as a moment. */
enum { LONGEST_DEADLINE = 366 * DAY };

/* Leaves `*count` as it is if the field is unset. */
static bool read_count(const json_t *value, const char *name, unsigned *count,
                       struct caucus_error *error)
{
    if (!value || json_is_null(value))
        return true;
    double number = json_number_value(value);
    if (number < 1 || number > INT_MAX || number != floor(number))
        return fail(error, CAUCUS_INVALID, "social_task.%s must be a whole number above zero",
                    name);
    *count = (unsigned)number;
    return true;
}

static bool read_deadline(const json_t *value, struct terms *terms, struct caucus_error *error)
{
    if (!value || json_is_null(value))
        return true;
    double seconds = json_number_value(value);
    if (seconds > 0 && seconds <= LONGEST_DEADLINE)
        terms->deadline = terms->start + seconds;
    else if (!json_is_string(value) || !clock_parse(json_string_value(value), &terms->deadline))
        return fail(error, CAUCUS_INVALID,
                    "social_task.properties.deadline must be an ISO 8601 time, or a number of "
                    "seconds after the start: above zero and at most a year");
    return true;
}

static unsigned count_distinct(const json_t *ids)
{
    g_autoptr(GHashTable) seen = text_table_new();
    for (size_t i = 0; i < json_array_size(ids); i++)
        g_hash_table_add(seen, (char *)json_string_value(json_array_get(ids, i)));
    return g_hash_table_size(seen);
}

static bool read_electorate(const json_t *task, struct terms *terms, struct caucus_error *error)
{
    if (strcmp(json_text_at(task, "social_task_access_type"), "public") == 0)
        return read_count(json_object_get(task, "duration"), "duration", &terms->needed, error);
    terms->needed = terms->voters = count_distinct(json_object_get(task, "org_ids"));
    return terms->voters > 0 ||
           fail(error, CAUCUS_INVALID, "social_task.org_ids must list a private task's voters");
}

bool terms_read(const json_t *task, struct terms *terms, struct caucus_error *error)
{
    *terms = (struct terms){.needed = DEFAULT_DURATION, .deadline = INFINITY};
    const char *started = json_text_at(task, "started_at");
    clock_parse(started ? started : json_text_at(task, "scheduled_time"), &terms->start);
    if (!started)
        terms->start = fmax(terms->start, clock_wall());

    const json_t *properties = json_object_get(task, "social_task_properties");
    unsigned seats; /* only checked; the count finds them among its settings */
    if (!read_electorate(task, terms, error) ||
        !read_count(json_object_get(properties, "quorum"), "properties.quorum", &terms->quorum,
                    error) ||
        !read_count(json_object_get(properties, "seats"), "properties.seats", &seats, error) ||
        !read_deadline(json_object_get(properties, "deadline"), terms, error))
        return false;
    if (terms->quorum > terms->needed)
        return fail(error, CAUCUS_INVALID,
                    "social_task.properties.quorum is %u, but %s allows only %u votes",
                    terms->quorum, terms->voters ? "org_ids" : "duration", terms->needed);
    if (terms->quorum && isinf(terms->deadline))
        terms->needed = terms->quorum;
    return true;
}

bool terms_fulfilled(const struct terms *terms, unsigned qualified, unsigned cast)
{
    bool all_heard = terms->voters > 0 && cast >= terms->voters;
    return qualified >= terms->needed ||
           (all_heard && (terms->quorum > 0 || isfinite(terms->deadline)));
}
