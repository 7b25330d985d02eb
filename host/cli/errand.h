/* errand.h: what `exec` and `mcp` share: one task from a quorum-rs worker, which started this
 * process and owns its stdin and stdout. */
#pragma once

#include <stdio.h>

#include <jansson.h>

#include "cli/cli.h"
#include "deliberation/context.h"

struct errand_options {
    char *id;
};

extern const struct option errand_options[];

enum { ERRAND_GROUPS = CONFIG_SCRIPTS | CONFIG_STATE | CONFIG_NETWORK };

/* A protocol. Both functions fail with a message for the user. */
struct courier {
    int envelope_end; /* '\n' or EOF */
    /* Optional. After the envelope, and before the script loads. */
    bool (*greet)(FILE *worker, struct caucus_error *error);
    /* After the script has stopped, since the worker may then kill the process. */
    bool (*deliver)(FILE *worker, enum action action, json_t *answer, struct caucus_error *error);
};

enum exit_code errand_run(struct invocation *invocation, const struct courier *courier);

/* One JSON value from stdin, up to `end`. The caller owns it. nullptr on failure, which is
 * CAUCUS_UNREACHABLE if stdin has ended. */
json_t *errand_read(int end, struct caucus_error *error);
/* Writes `text` and a newline, at once. */
bool errand_write(FILE *worker, const char *text, struct caucus_error *error);
