/* nats_parser.h: splits what a NATS server sends into operations. No I/O. */
#pragma once

#include "net/nats_message.h"

enum nats_verb { NATS_INFO, NATS_MSG, NATS_PING, NATS_PONG, NATS_ERR };

/* All of it lasts until the callback returns. */
struct nats_operation {
    enum nats_verb verb;
    const char *text; /* the rest of the line, for NATS_INFO and NATS_ERR */
    size_t subscription;
    struct nats_message message;
};

typedef bool nats_operator(void *context, const struct nats_operation *operation,
                           struct caucus_error *error);

/* Passes each whole operation at the start of `input` to `take`, and removes it. Fails if `take`
 * does, or with CAUCUS_BAD_REPLY; `input` is of no use after that. */
bool nats_parse(GString *input, nats_operator *take, void *context, struct caucus_error *error);
