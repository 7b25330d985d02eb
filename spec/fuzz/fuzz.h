/* fuzz.h: what the fuzz targets share. */
#pragma once

#include <stdint.h>
#include <string.h>

#include <glib.h>

/* NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    const char *text;
    size_t length;
};

/* Takes the input up to its first '|', or all of it. */
static inline struct input take_field(struct input *rest)
{
    const char *bar = memchr(rest->text, '|', rest->length);
    struct input field = {rest->text, bar ? (size_t)(bar - rest->text) : rest->length};
    size_t taken = field.length + (bar != nullptr);
    *rest = (struct input){rest->text + taken, rest->length - taken};
    return field;
}
