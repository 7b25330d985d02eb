#include "fabric/reference.h"

#include <stdint.h>
#include <string.h>

#include "core/encoding.h"
#include "core/error.h"
#include "core/json.h"

#define FULL_PREFIX "sp-ref:"
#define SHORT_PREFIX "sp-r1:"

/* The bytes of a short token. */
struct locator {
    unsigned char route[8], creation_id[16], generation[8], place, proof[12];
};

static size_t prefix_length(const char *text)
{
    if (strncmp(text, FULL_PREFIX, strlen(FULL_PREFIX)) == 0)
        return strlen(FULL_PREFIX);
    return strncmp(text, SHORT_PREFIX, strlen(SHORT_PREFIX)) == 0 ? strlen(SHORT_PREFIX) : 0;
}

json_t *references_find(const char *text, size_t length)
{
    json_t *tokens = json_array();
    const char *end = text + length;
    while ((text = memmem(text, (size_t)(end - text), "sp-r", strlen("sp-r")))) {
        size_t prefix = prefix_length(text), body = prefix ? base64url_span(text + prefix) : 0;
        if (body)
            json_array_append_new(tokens, json_stringn(text, prefix + body));
        text += body ? prefix + body : 1;
    }
    return tokens;
}

static json_t *parse_short(const struct locator *locator, size_t length)
{
    uint64_t generation;
    if (length != sizeof *locator || locator->place >= 64 || locator->generation[0] >= 0x80)
        return nullptr;
    memcpy(&generation, locator->generation, sizeof generation);
    char route[2 * sizeof locator->route + 1], creation_id[2 * sizeof locator->creation_id + 1];
    hex_encode(route, locator->route, sizeof locator->route);
    hex_encode(creation_id, locator->creation_id, sizeof locator->creation_id);
    return json_pack("{ss ss ss s{si sI} si}", "form", "short", "route", route, "creation_id",
                     creation_id, "retention", "slot", locator->place >> 3, "generation",
                     (json_int_t)GUINT64_FROM_BE(generation), "path_index", locator->place & 7);
}

static json_t *parse_full(const char *text, size_t length)
{
    json_auto_t *reference = json_parse(text, length, nullptr);
    if (!reference ||
        json_unpack_ex(reference, nullptr, JSON_VALIDATE_ONLY | JSON_STRICT,
                       "{sI ss ss s{ss ss} ss sI ss s{sI sI} sI}", "version", "creator", "account",
                       "target", "volume", "creation_id", "root", "generation", "path", "retention",
                       "slot", "generation", "expires_at") != 0 ||
        json_integer_value(json_object_get(reference, "version")) != 2)
        return nullptr;
    json_object_set_new(reference, "form", json_string("full"));
    return json_incref(reference);
}

json_t *reference_parse(const char *token, struct caucus_error *error)
{
    size_t prefix = prefix_length(token), length;
    g_autoptr(GBytes) bytes =
        prefix ? base64url_decode(token + prefix, strlen(token + prefix)) : nullptr;
    json_t *reference = nullptr;
    if (bytes) {
        const void *data = g_bytes_get_data(bytes, &length);
        reference =
            prefix == strlen(FULL_PREFIX) ? parse_full(data, length) : parse_short(data, length);
    }
    if (!reference)
        fail(error, CAUCUS_INVALID, "not a well-formed ScratchPad reference");
    return reference;
}
