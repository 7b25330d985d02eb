/* records.h: the signed records from which the Fabric draws a task's tree. One that cannot be sent
 * is counted, and fails nothing. */
#pragma once

#include "fabric/fabric.h"
#include "fabric/trace.h"

/* Says that `child` is about to be prompted. `parent` and `tool_call_id` may be nullptr. */
void record_edge(struct fabric *fabric, const struct trace *child, const struct trace *parent,
                 const char *tool_call_id);

/* Ties a thread to the session of a wrapped program, whose model calls cannot carry its ids. */
struct harness {
    const char *name; /* one of harness_names */
    const char *thread_id;
};

/* Ends in nullptr. */
extern const char *const harness_names[];
bool is_harness_thread_id(const char *text);

/* `status` is nullptr at the start, and "ok", "error" or "timeout" at the end. */
void record_served(struct fabric *fabric, const struct trace *trace, struct harness harness,
                   double wall, const char *status);
