#include "llm/chat_stream.h"

#include <string.h>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

enum { MAX_TOOL_CALLS = 256 };

struct tool_call {
    GString *id, *name, *arguments;
};

struct chat_stream {
    GString *line, *event; /* each as far as it has come */
    bool begun;            /* a line has ended */
    bool after_return;     /* so a line feed now belongs to the same line end */
    GString *text, *refusal;
    GArray *tool_calls;
    json_t *facts; /* model, usage and finish_reason, as last given */
    size_t room;
    bool done;
    struct caucus_error failure;
};

static void clear_tool_call(void *element)
{
    struct tool_call *call = element;
    g_string_free(call->id, TRUE);
    g_string_free(call->name, TRUE);
    g_string_free(call->arguments, TRUE);
}

struct chat_stream *chat_stream_new(size_t room)
{
    struct chat_stream *stream = g_new(struct chat_stream, 1);
    *stream =
        (struct chat_stream){.line = g_string_new(nullptr),
                             .event = g_string_new(nullptr),
                             .text = g_string_new(nullptr),
                             .refusal = g_string_new(nullptr),
                             .tool_calls = g_array_new(FALSE, FALSE, sizeof(struct tool_call)),
                             .facts = json_object(),
                             .room = room};
    g_array_set_clear_func(stream->tool_calls, clear_tool_call);
    return stream;
}

void chat_stream_free(struct chat_stream *stream)
{
    if (!stream)
        return;
    g_string_free(stream->line, TRUE);
    g_string_free(stream->event, TRUE);
    g_string_free(stream->text, TRUE);
    g_string_free(stream->refusal, TRUE);
    g_array_unref(stream->tool_calls);
    json_decref(stream->facts);
    g_free(stream);
}

const char *chat_error_message(const json_t *body)
{
    const char *message = json_text_at(json_object_get(body, "error"), "message");
    return message ? message : json_text_at(body, "error");
}

/* Chunks */

static void append_field(GString *text, const json_t *object, const char *key)
{
    const json_t *piece = json_object_get(object, key);
    if (json_is_string(piece))
        g_string_append_len(text, json_string_value(piece), (gssize)json_string_length(piece));
}

static void keep_fact(struct chat_stream *stream, const json_t *object, const char *key)
{
    json_t *value = json_field(object, key);
    if (value)
        json_object_set(stream->facts, key, value);
}

static void read_tool_call(struct chat_stream *stream, const json_t *piece)
{
    GArray *calls = stream->tool_calls;
    const json_t *given = json_object_get(piece, "index");
    /* Some servers send each call whole, with no index. */
    json_int_t index = given ? json_integer_value(given) : calls->len;
    if (index < 0 || index > calls->len || index >= MAX_TOOL_CALLS) {
        fail(&stream->failure, CAUCUS_BAD_REPLY, "the model's tool calls are out of order");
        return;
    }
    if (index == calls->len)
        g_array_append_vals(calls,
                            &(struct tool_call){g_string_new(nullptr), g_string_new(nullptr),
                                                g_string_new(nullptr)},
                            1);
    struct tool_call *call = &g_array_index(calls, struct tool_call, index);
    const json_t *function = json_object_get(piece, "function");
    if (call->id->len == 0)
        append_field(call->id, piece, "id");
    if (call->name->len == 0)
        append_field(call->name, function, "name");
    append_field(call->arguments, function, "arguments");
}

static void read_chunk(struct chat_stream *stream, const json_t *chunk)
{
    if (chat_error_message(chunk))
        fail(&stream->failure, CAUCUS_REFUSED, "the model's server stopped: %s",
             chat_error_message(chunk));
    const json_t *choice = json_array_get(json_object_get(chunk, "choices"), 0);
    const json_t *delta = json_object_get(choice, "delta");
    keep_fact(stream, chunk, "model");
    keep_fact(stream, chunk, "usage");
    if (json_integer_value(json_object_get(choice, "index")) != 0)
        return;
    keep_fact(stream, choice, "finish_reason");
    append_field(stream->text, delta, "content");
    append_field(stream->refusal, delta, "refusal");
    const json_t *calls = json_object_get(delta, "tool_calls");
    for (size_t i = 0; i < json_array_size(calls); i++)
        read_tool_call(stream, json_array_get(calls, i));
}

/* Events */

static void end_event(struct chat_stream *stream)
{
    GString *event = stream->event;
    if (strcmp(event->str, "[DONE]\n") == 0) {
        stream->done = true;
    } else if (event->len > 1 && stream->failure.code == CAUCUS_OK) {
        struct caucus_error why;
        json_auto_t *chunk = json_parse_within(event->str, event->len, stream->room, &why);
        if (chunk)
            read_chunk(stream, chunk);
        else if (why.code == CAUCUS_TOO_LARGE)
            stream->failure = why;
        else
            fail(&stream->failure, CAUCUS_BAD_REPLY, "the model's stream holds %s", why.message);
    }
    g_string_truncate(event, 0);
}

static void end_line(struct chat_stream *stream)
{
    GString *line = stream->line;
    if (!stream->begun)
        g_string_erase(line, 0, (gssize)text_mark_length(line->str, line->len));
    stream->begun = true;
    if (line->len == 0) {
        end_event(stream);
    } else if (g_str_has_prefix(line->str, "data:")) {
        size_t name = strlen(g_str_has_prefix(line->str, "data: ") ? "data: " : "data:");
        g_string_append_len(stream->event, line->str + name, (gssize)(line->len - name));
        g_string_append_c(stream->event, '\n');
    }
    g_string_truncate(stream->line, 0);
}

void chat_stream_feed(struct chat_stream *stream, const char *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (data[i] == '\r' || (data[i] == '\n' && !stream->after_return))
            end_line(stream);
        else if (data[i] != '\n')
            g_string_append_c(stream->line, data[i]);
        stream->after_return = data[i] == '\r';
    }
}

const GString *chat_stream_text(const struct chat_stream *stream)
{
    return stream->text;
}

static json_t *string_of(const GString *text)
{
    return json_stringn_nocheck(text->str, text->len);
}

static json_t *whole_message(const struct chat_stream *stream)
{
    json_t *calls = stream->tool_calls->len ? json_array() : nullptr;
    for (unsigned i = 0; i < stream->tool_calls->len; i++) {
        const struct tool_call *call = &g_array_index(stream->tool_calls, struct tool_call, i);
        json_array_append_new(calls, json_pack("{s:o, s:s, s:{s:o, s:o}}", "id",
                                               string_of(call->id), "type", "function", "function",
                                               "name", string_of(call->name), "arguments",
                                               string_of(call->arguments)));
    }
    return json_pack("{s:s, s:o, s:o*, s:o*}", "role", "assistant", "content",
                     string_of(stream->text), "tool_calls", calls, "refusal",
                     stream->refusal->len ? string_of(stream->refusal) : nullptr);
}

json_t *chat_stream_finish(struct chat_stream *stream, struct caucus_error *error)
{
    json_t *reason = json_object_get(stream->facts, "finish_reason");
    if (stream->failure.code == CAUCUS_OK && !stream->done && !reason)
        fail(&stream->failure, CAUCUS_UNREACHABLE, "the model's stream was cut short");
    if (stream->failure.code != CAUCUS_OK) {
        fail(error, stream->failure.code, "%s", stream->failure.message);
        return nullptr;
    }
    return json_pack("{s:O*, s:O*, s:[{s:o, s:O*}]}", "model",
                     json_object_get(stream->facts, "model"), "usage",
                     json_object_get(stream->facts, "usage"), "choices", "message",
                     whole_message(stream), "finish_reason", reason);
}
