#include "fabric/envelope.h"

#include <string.h>

#include "core/encoding.h"
#include "core/error.h"
#include "core/json.h"

bool is_attachment_name(const char *name)
{
    return name && *name && !strpbrk(name, "/\\") && !g_str_equal(name, ".") &&
           !g_str_equal(name, "..");
}

void attachment_append(GString *out, const char *name, const void *data, size_t length)
{
    g_autofree char *content = g_base64_encode(data, length);
    g_string_append(out, "{\"filename\":");
    json_write_string(out, name, strlen(name));
    g_string_append_printf(out, ",\"content\":\"%s\"}", content);
}

static bool decode_attachment(json_t *attachment, struct caucus_error *error)
{
    if (!is_attachment_name(json_text_at(attachment, "filename")))
        return fail(error, CAUCUS_INVALID,
                    "an attachment's filename must be a name with no folder");
    const char *content = json_text_at(attachment, "content");
    if (!content || !base64_is_valid(content, strlen(content)))
        return fail(error, CAUCUS_INVALID, "an attachment's content must be padded base64");
    size_t length;
    g_autofree char *bytes = (char *)g_base64_decode(content, &length);
    json_object_set_new(attachment, "content", json_stringn_nocheck(bytes, length));
    return true;
}

bool attachments_decode(json_t *holder, struct caucus_error *error)
{
    const json_t *attachments = json_object_get(holder, "attachments");
    if (attachments && !json_is_array(attachments))
        return fail(error, CAUCUS_INVALID, "attachments must be an array");
    for (size_t i = 0; i < json_array_size(attachments); i++)
        if (!decode_attachment(json_array_get(attachments, i), error))
            return false;
    return true;
}

static json_t *read_plain_text(const char *data, size_t length, struct caucus_error *error)
{
    json_t *envelope = length ? json_pack("{ss%}", "prompt", data, length) : nullptr;
    if (!envelope)
        fail(error, CAUCUS_INVALID, length ? "the text is not UTF-8" : "the message is empty");
    return envelope;
}

json_t *envelope_read(const char *data, size_t length, struct caucus_error *error)
{
    size_t start = 0;
    while (start < length && data[start] && strchr(" \t\r\n", data[start]))
        start++;
    if (start == length || data[start] != '{')
        return read_plain_text(data, length, error);

    json_auto_t *envelope = json_parse(data, length, error);
    if (!envelope)
        return nullptr;
    if (json_string_length(json_object_get(envelope, "prompt")) == 0) {
        fail(error, CAUCUS_INVALID, "prompt must be a string that is not empty");
        return nullptr;
    }
    return attachments_decode(envelope, error) ? json_incref(envelope) : nullptr;
}

void content_append(GString *out, const char *key, struct content content)
{
    g_string_append_printf(out, "\"%s\":%s", key, content.text);
    if (content.attachments)
        g_string_append_printf(out, ",\"attachments\":%s", content.attachments);
}
