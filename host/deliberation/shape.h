/* shape.h: the records that quorum-rs reads. Its parser is strict, and drops a whole answer for one
 * wrong type, so nothing leaves here unchecked. */
#pragma once

#include <jansson.h>

#include "caucus.h"

enum field_kind { TEXT, WORD, FLAG, NUMBER, RATING, COUNT, RECORD, RECORDS };

/* A shape is a list of these that ends with a zeroed one. */
struct field {
    const char *name;
    enum field_kind kind;
    bool required;
    const char *const *words;  /* of a WORD */
    const struct field *shape; /* of a RECORD, or of each of RECORDS */
};

extern const struct field proposal_shape[], evaluation_shape[];

/* A copy of `record` as the wire wants it, which the caller owns: without nulls, with 2 for 2.0 in
 * a count, and with [] for an empty table in a list. nullptr, with CAUCUS_BAD_REPLY and a message
 * that starts with `name`, if it does not fit. */
json_t *shape_record(const struct field *shape, json_t *record, const char *name,
                     struct caucus_error *error);
