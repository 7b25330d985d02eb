/* trace.h: which prompt a call works for. A thread is one prompt's execution, and its root is the
 * first thread of the task. */
#pragma once

#include <jansson.h>

#include "core/encoding.h"
#include "core/scope.h"

#include "caucus.h"

#define THREAD_HEADER "X-Synadia-Thread-ID"
#define ROOT_HEADER "X-Synadia-Root-ID"

struct trace {
    struct random_id thread, root;
    json_int_t turns; /* calls to a model so far */
};

/* False, leaving `trace` alone, unless both are well-formed ids. Accepts nullptr for either. */
bool trace_set_ids(struct trace *trace, const char *thread, const char *root);
/* Takes the ids from a prompt's envelope, if it has them. Fails with CAUCUS_INVALID. */
bool trace_read(struct trace *trace, const json_t *envelope, struct caucus_error *error);

/* A zeroed trace becomes a new root when it is first asked for. */
void trace_enter(struct scope **scope, const struct trace *trace);
/* nullptr outside a trace. */
struct trace *trace_of(struct scope *scope);

/* Counts a call to a model, and gives its headers: name, value, name, value, nullptr. They borrow
 * from `trace`, and there are none if that is nullptr. */
struct trace_headers {
    const char *pairs[5];
};
struct trace_headers trace_take_turn(struct trace *trace);

/* 1 to 256 characters of UTF-8. */
bool is_tool_call_id(const char *text);
/* Appends the id of the durable run that a tool call starts. */
void trace_append_run_id(GString *out, const struct trace *trace, const char *tool_call_id);
