/* terms.h: when a task opens and closes, as its stored document says. Pure. */
#pragma once

#include <jansson.h>

#include "caucus.h"

struct terms {
    unsigned voters; /* how many may vote; 0 for a public task */
    unsigned needed; /* qualified votes that close the task */
    unsigned quorum; /* qualified votes without which nobody wins; 0 if none was set */
    double start;    /* since 1970 */
    double deadline; /* since 1970, or INFINITY */
};

/* A failure names the field as its creator spelt it. */
bool terms_read(const json_t *task, struct terms *terms, struct caucus_error *error);
/* Whether these votes close the task, whatever the time. `cast` includes disqualified ones. */
bool terms_fulfilled(const struct terms *terms, unsigned qualified, unsigned cast);
