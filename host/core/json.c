#include "core/json.h"

#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/text.h"

enum { TABLE_BYTES = 56, SLOT_BYTES = 16 };

/* Recursion here is bounded: jansson itself refuses to nest deeper than 2048. */
bool json_deeper_than(json_t *value, int levels)
{
    if (!json_is_array(value) && !json_is_object(value))
        return false;
    if (levels == 0)
        return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_deeper_than(json_array_get(value, i), levels - 1))
            return true;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (json_deeper_than(json_object_iter_value(at), levels - 1))
            return true;
    return false;
}

json_t *json_parse(const char *text, size_t length, struct caucus_error *error)
{
    if (length > MAX_JSON_BYTES) {
        fail(error, CAUCUS_TOO_LARGE, "JSON is larger than %d MiB", MAX_JSON_BYTES / MEBIBYTE);
        return nullptr;
    }
    size_t mark = text_mark_length(text, length);
    json_error_t why;
    json_t *value = json_loadb(length ? text + mark : "", length - mark,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL, &why);
    if (value ? json_deeper_than(value, MAX_JSON_DEPTH)
              : json_error_code(&why) == json_error_stack_overflow) {
        json_decref(value);
        fail(error, CAUCUS_TOO_LARGE, "JSON is nested deeper than %d levels", MAX_JSON_DEPTH);
        return nullptr;
    }
    if (!value)
        fail(error, CAUCUS_INVALID, "invalid JSON at line %d, column %d: %s", why.line, why.column,
             why.text);
    return value;
}

/* The least that the values in `text` would take in a script. */
static size_t least_bytes(const char *text, size_t length)
{
    size_t bytes = 0;
    bool quoted = false;
    for (size_t i = 0; i < length; i += text[i] == '\\' ? 2 : 1) {
        quoted ^= text[i] == '"';
        if (!quoted && (text[i] == '{' || text[i] == '['))
            bytes += TABLE_BYTES;
        else if (!quoted && (text[i] == ',' || text[i] == ':'))
            bytes += SLOT_BYTES;
    }
    return bytes;
}

bool json_could_fit(const char *text, size_t length, size_t room, struct caucus_error *error)
{
    return length <= room / TABLE_BYTES || least_bytes(text, length) <= room ||
           fail(error, CAUCUS_TOO_LARGE,
                "the JSON has more values than fit in memory (--memory-limit)");
}

json_t *json_parse_within(const char *text, size_t length, size_t room, struct caucus_error *error)
{
    return json_could_fit(text, length, room, error) ? json_parse(text, length, error) : nullptr;
}

json_t *json_field(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? nullptr : value;
}

const char *json_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : nullptr;
}

const char *json_text_at(const json_t *object, const char *key)
{
    return json_text(json_object_get(object, key));
}

bool json_array_has(const json_t *array, const char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        if (json_is_string(item) && json_string_length(item) == length &&
            memcmp(json_string_value(item), text, length) == 0)
            return true;
    }
    return false;
}

void json_array_sort(json_t *array, GCompareFunc order)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(array); i++)
        g_ptr_array_add(sorted, json_incref(json_array_get(array, i)));
    g_ptr_array_sort(sorted, order);
    for (unsigned i = 0; i < sorted->len; i++)
        json_array_set_new(array, i, sorted->pdata[i]);
}

json_t *json_lossy_string(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

static void write_escape(GString *out, unsigned char byte)
{
    switch (byte) {
    case '"': g_string_append(out, "\\\""); break;
    case '\\': g_string_append(out, "\\\\"); break;
    case '\n': g_string_append(out, "\\n"); break;
    case '\r': g_string_append(out, "\\r"); break;
    case '\t': g_string_append(out, "\\t"); break;
    default: g_string_append_printf(out, "\\u%04x", byte);
    }
}

void json_write_string(GString *out, const char *text, size_t length)
{
    g_string_append_c(out, '"');
    size_t written = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        g_string_append_len(out, text + written, (gssize)(i - written));
        write_escape(out, byte);
        written = i + 1;
    }
    g_string_append_len(out, text + written, (gssize)(length - written));
    g_string_append_c(out, '"');
}

void json_write_real(GString *out, double number)
{
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], number), nullptr) ==
            number)
            break;
    g_string_append(out, text);
    if (!strpbrk(text, ".e"))
        g_string_append(out, ".0");
}

void json_write_integer(GString *out, json_int_t number)
{
    char text[24];
    g_string_append_len(out, text, g_snprintf(text, sizeof text, "%" JSON_INTEGER_FORMAT, number));
}

static void write_array(GString *out, const json_t *array)
{
    g_string_append_c(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        json_write(out, json_array_get(array, i));
    }
    g_string_append_c(out, ']');
}

static void write_object(GString *out, json_t *object)
{
    g_string_append_c(out, '{');
    void *first = json_object_iter(object);
    for (void *at = first; at; at = json_object_iter_next(object, at)) {
        if (at != first)
            g_string_append_c(out, ',');
        json_write_string(out, json_object_iter_key(at), json_object_iter_key_len(at));
        g_string_append_c(out, ':');
        json_write(out, json_object_iter_value(at));
    }
    g_string_append_c(out, '}');
}

void json_write(GString *out, const json_t *value)
{
    switch (json_typeof(value)) {
    case JSON_OBJECT: write_object(out, (json_t *)value); break; /* iterating only reads */
    case JSON_ARRAY: write_array(out, value); break;
    case JSON_STRING:
        json_write_string(out, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER: json_write_integer(out, json_integer_value(value)); break;
    case JSON_REAL: json_write_real(out, json_real_value(value)); break;
    case JSON_TRUE: g_string_append(out, "true"); break;
    case JSON_FALSE: g_string_append(out, "false"); break;
    case JSON_NULL: g_string_append(out, "null"); break;
    }
}

char *json_to_text(const json_t *value)
{
    GString *out = g_string_new(nullptr);
    json_write(out, value);
    return g_string_free(out, FALSE);
}
