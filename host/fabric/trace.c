#include "fabric/trace.h"

#include <string.h>

#include "core/error.h"
#include "core/json.h"

enum { ID_LENGTH = sizeof(struct random_id) - 1, LONGEST_TOOL_CALL_ID = 256 };

static const char scope_key;

static bool is_id(const char *text)
{
    return text && strspn(text, "0123456789abcdef") == ID_LENGTH && !text[ID_LENGTH];
}

bool trace_set_ids(struct trace *trace, const char *thread, const char *root)
{
    if (!is_id(thread) || !is_id(root))
        return false;
    memcpy(trace->thread.text, thread, sizeof trace->thread.text);
    memcpy(trace->root.text, root, sizeof trace->root.text);
    return true;
}

static bool lacks(const json_t *envelope, const char *key)
{
    const json_t *value = json_object_get(envelope, key);
    return !value || json_is_null(value) || (json_is_string(value) && !json_string_length(value));
}

bool trace_read(struct trace *trace, const json_t *envelope, struct caucus_error *error)
{
    return (lacks(envelope, "thread_id") && lacks(envelope, "root_id")) ||
           trace_set_ids(trace, json_text_at(envelope, "thread_id"),
                         json_text_at(envelope, "root_id")) ||
           fail(error, CAUCUS_INVALID,
                "thread_id and root_id must both be %d lower-case hex digits", ID_LENGTH);
}

void trace_enter(struct scope **scope, const struct trace *trace)
{
    *(struct trace *)scope_set(scope, &scope_key, sizeof *trace) = *trace;
}

struct trace *trace_of(struct scope *scope)
{
    struct trace *trace = scope_get(scope, &scope_key);
    if (trace && !*trace->thread.text)
        trace->thread = trace->root = random_id();
    return trace;
}

struct trace_headers trace_take_turn(struct trace *trace)
{
    if (!trace)
        return (struct trace_headers){};
    trace->turns++;
    return (struct trace_headers){
        {THREAD_HEADER, trace->thread.text, ROOT_HEADER, trace->root.text, nullptr}};
}

bool is_tool_call_id(const char *text)
{
    return *text && g_utf8_validate(text, -1, nullptr) &&
           g_utf8_strlen(text, -1) <= LONGEST_TOOL_CALL_ID;
}

void trace_append_run_id(GString *out, const struct trace *trace, const char *tool_call_id)
{
    g_string_append_printf(out, "%s-", trace->thread.text);
    for (const char *at = tool_call_id; *at; at = g_utf8_next_char(at))
        g_string_append_c(out, g_ascii_isalnum(*at) || *at == '-' ? *at : '_');
}
