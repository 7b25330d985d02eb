/* child.h: runs another program on a loop, with no shell, and collects what it writes.
 *
 * The program gets a session of its own, and none of the host's descriptors.
 * Its whole process group is killed when it exits, when it is cancelled and when the host dies. */
#pragma once

#include "core/loop.h"

struct child;

/* Nothing here is used after child_start. */
struct child_request {
    const char *path;               /* absolute */
    const char *const *arguments;   /* from its own name on; ends in nullptr */
    char **inherited;               /* optional: NAME=value, ..., nullptr */
    const char *const *environment; /* optional, over those: name, value, ..., nullptr */
    const char *folder;             /* optional */
    const char *input;
    size_t input_length;
    size_t output_limit; /* bytes, for each of the two streams */
    bool cut_at_limit;   /* then kill it and keep what fits, rather than fail */
    size_t line_limit;   /* optional: the bytes kept of each line of stdout */
    size_t memory_limit; /* optional: bytes of address space, from just after its start */
    void (*on_output)(void *context, size_t bytes); /* optional: so many more are kept */
};

struct child_result {
    int status; /* -1 if a signal ended it */
    int signal; /* 0 if it exited */
    bool cut;
    GString *out, *err;
};

/* It gets one of the two. It owns `result`, and ends it with child_result_free. */
typedef void child_done(void *context, struct child_result *result,
                        const struct caucus_error *error);

/* nullptr if it cannot start. Else `done` runs once, later, and the handle is valid until then. */
struct child *child_start(struct loop *loop, const struct child_request *request, child_done *done,
                          void *context, struct caucus_error *error);
/* Kills it; `done` does not run. Accepts nullptr. */
void child_cancel(struct child *child);
void child_result_free(void *result);
