/* completion.h: one chat completion from an OpenAI-style server, tried again through outages. */
#pragma once

#include <jansson.h>

#include "core/worker.h"

struct completion;

/* All of it is copied. */
struct completion_request {
    const char *base_url; /* nullptr for --model-url, the only server that gets OPENAI_API_KEY */
    const char *key;      /* optional */
    const char *const *headers; /* name, value, ..., nullptr */
    const char *body;
    bool streamed;
    double timeout; /* for all the attempts together */
    unsigned retries;
    size_t room; /* for json_parse_within */
    /* Told how many bytes it keeps in all, from the start on. Must not free the completion. */
    void (*resized)(void *context, size_t bytes);
};

/* `progress` runs whenever there is new text or an end, never from inside these functions, and must
 * not free the completion. nullptr if the URL or the key is missing or malformed. */
struct completion *completion_start(struct worker *worker, const struct completion_request *request,
                                    void (*progress)(void *context), void *context,
                                    struct caucus_error *error);
/* Cancels it if it has not ended. */
void completion_free(struct completion *completion);

/* Streamed text that has not been taken, borrowed until the loop runs again; nullptr if there is
 * none. Once any is taken, a failure is final, since another attempt would repeat it. */
const char *completion_take_text(struct completion *completion, size_t *length);
/* Both are nullptr until it ends, and then one is not. Borrowed. */
json_t *completion_reply(const struct completion *completion);
const struct caucus_error *completion_error(const struct completion *completion);
