/* encoding.h: bytes as text. */
#pragma once

#include <glib.h>

/* Whether `text` is standard, padded base64 with no white space. GLib's decoder does not check. */
bool base64_is_valid(const char *text, size_t length);

/* How many of the first characters are letters, digits, '-' or '_'. */
size_t base64url_span(const char *text);
/* The alphabet for URLs, with no padding. The caller frees what these return. */
char *base64url_encode(const void *data, size_t length);
/* nullptr if `text` is anything else. */
GBytes *base64url_decode(const char *text, size_t length);

/* Writes `length` bytes as twice as many lower-case digits, and a NUL. */
void hex_encode(char *out, const void *data, size_t length);

/* 128 bits that nobody can guess, in hex. */
struct random_id {
    char text[33];
};
struct random_id random_id();
