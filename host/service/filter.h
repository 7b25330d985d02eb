/* filter.h: the part of MongoDB's query language that generic-query speaks. Pure. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "caucus.h"

/* Refuses an unknown operator by name, and sorts the lists of $in and $nin. The other two need a
 * filter that has passed this. */
bool filter_prepare(json_t *filter, struct caucus_error *error);
bool filter_matches(json_t *filter, json_t *document);

/* Appends an SQL condition that every matching document meets, and returns whether no other does.
 * `columns` is path, column, path, column, ..., nullptr, for fields that are strings or absent. */
bool filter_to_sql(json_t *filter, const char *const *columns, GString *sql);
