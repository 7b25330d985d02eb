/* json.h: JSON text in and out, exactly. jansson reads; the writer is ours, because jansson's
 * spells 0.1 with seventeen digits. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "caucus.h"

/* Any JSON value, within MAX_JSON_BYTES and MAX_JSON_DEPTH; a leading byte order mark is skipped.
 * The caller owns the result. nullptr on failure, with the line and column in the message. */
json_t *json_parse(const char *text, size_t length, struct caucus_error *error);

/* A tree can be eighty times the size of its text, and lies outside the limit of the script that it
 * is for. False, with CAUCUS_TOO_LARGE, if the values could never fit in `room` bytes. */
bool json_could_fit(const char *text, size_t length, size_t room, struct caucus_error *error);
/* That check, and then json_parse. */
json_t *json_parse_within(const char *text, size_t length, size_t room, struct caucus_error *error);

/* Whether arrays and objects nest more than `levels` deep in `value`. */
bool json_deeper_than(json_t *value, int levels);

/* The value at `key`, or nullptr if it is absent or null. Accepts any `object`. */
json_t *json_field(const json_t *object, const char *key);
/* nullptr if `value` is absent, no string, or holds a NUL. */
const char *json_text(const json_t *value);
/* Likewise for the value at `key`. Accepts any `object`. */
const char *json_text_at(const json_t *object, const char *key);
/* Whether `array` is an array that holds the string `text`. */
bool json_array_has(const json_t *array, const char *text);
/* Stable. `order` is given pointers to two `json_t *`. */
void json_array_sort(json_t *array, GCompareFunc order);
/* A JSON string of text from anywhere: bytes that are not UTF-8 become U+FFFD. */
json_t *json_lossy_string(const char *text);

/* These append compact JSON. `text` must be UTF-8 and `number` finite. */
void json_write(GString *out, const json_t *value);
void json_write_string(GString *out, const char *text, size_t length);
void json_write_integer(GString *out, json_int_t number);
void json_write_real(GString *out, double number);

/* json_write into a new string, which the caller ends with g_free. */
char *json_to_text(const json_t *value);
