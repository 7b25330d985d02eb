#include "delegation/envelope.h"

#include "core/bounds.h"
#include "core/encoding.h"
#include "core/error.h"
#include "core/json.h"

/* The format carries a value as a string: its JSON, or plain text. */

static json_t *unwrap(json_t *string)
{
    json_t *value = json_parse(json_string_value(string), json_string_length(string), nullptr);
    return value ? value : json_copy(string);
}

/* Text goes as it is, unless it would be taken for JSON. */
static json_t *wrap(const json_t *value)
{
    json_auto_t *mistaken = json_is_string(value) ? json_parse(json_string_value(value),
                                                               json_string_length(value), nullptr)
                                                  : nullptr;
    if (json_is_string(value) && !mistaken)
        return json_deep_copy(value);
    g_autofree char *text = json_to_text(value);
    return json_string_nocheck(text);
}

json_t *envelope_new(const char *queue, const json_t *payload, const struct task_labels *labels)
{
    struct random_id id = random_id();
    /* A callee keeps one history for each conversation, so by default none is shared. */
    return json_pack("{so ss so so ss ss}", "content", wrap(payload), "agent", queue,
                     "tenant_identifier", json_lossy_string(labels->tenant ? labels->tenant : ""),
                     "conversation_id",
                     json_lossy_string(labels->conversation ? labels->conversation : id.text),
                     "message_id", id.text, "correlation_id", id.text);
}

json_t *envelope_payload(const json_t *envelope, struct caucus_error *error)
{
    json_t *content = json_object_get(envelope, "content");
    if (json_is_string(content))
        return unwrap(content);
    fail(error, CAUCUS_INVALID, "a task must be a JSON object with a string called content");
    return nullptr;
}

char *reply_write(const json_t *result, const struct caucus_error *error)
{
    if (!error) {
        json_auto_t *reply = json_pack("{ss so sn s{s[]}}", "status", "success", "result",
                                       json_is_null(result) ? json_null() : wrap(result),
                                       "error_message", "extras", "token_usage");
        return json_to_text(reply);
    }
    /* Some callers look only at `error`. */
    json_auto_t *message = json_lossy_string(error->message);
    json_auto_t *reply =
        json_pack("{ss sn sO sn sO ss*}", "status", "error", "result", "error_message", message,
                  "extras", "error", message, "code",
                  error->code == CAUCUS_TOO_LARGE ? caucus_code_name(error->code) : nullptr);
    return json_to_text(reply);
}

bool fail_as_oversized(struct caucus_error *error, const char *what)
{
    return fail(error, CAUCUS_TOO_LARGE, "the %s is larger than %d MiB", what,
                MAX_MESSAGE_BYTES / MEBIBYTE);
}

/* As Python judges it. */
static bool is_truthy(const json_t *value)
{
    return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) > 0 ||
           json_array_size(value) > 0 || json_object_size(value) > 0;
}

json_t *reply_read(const char *text, size_t length, struct caucus_error *error)
{
    json_auto_t *reply = json_parse(text, length, nullptr);
    const char *status = json_text_at(reply, "status");
    if (g_strcmp0(status, "error") == 0 || is_truthy(json_object_get(reply, "error"))) {
        const char *message = json_text_at(reply, "error_message");
        message = message ? message : json_text_at(reply, "error");
        bool too_large =
            g_strcmp0(json_text_at(reply, "code"), caucus_code_name(CAUCUS_TOO_LARGE)) == 0;
        fail(error, too_large ? CAUCUS_TOO_LARGE : CAUCUS_FAILED, "%s",
             message ? message : "the task failed, with no message");
        return nullptr;
    }
    if (g_strcmp0(status, "success") != 0) {
        fail(error, CAUCUS_BAD_REPLY, "the reply is not a JSON object with a status");
        return nullptr;
    }
    json_t *result = json_object_get(reply, "result");
    return json_is_string(result) ? unwrap(result) : result ? json_incref(result) : json_null();
}
