/* sender.h: what a message's Agent-Sender header proves. */
#pragma once

#include <jansson.h>

#include "core/list.h"

#include "caucus.h"

/* The nonces of the messages that were verified lately. Zero it to begin. */
struct nonces {
    GHashTable *seen;
    GQueue by_arrival;
};

void nonces_expire(struct nonces *nonces, double wall);
void nonces_clear(struct nonces *nonces);

struct signed_message {
    const char *header; /* nullptr if there is none */
    const char *subject, *data;
    size_t length;
};

/* Sets `*sender` to nullptr if it is absent, or else to {trust, id, account, user, name}, which the
 * caller owns; `trust` is "claimed" or "verified". Fails with CAUCUS_INVALID if the header is
 * malformed, or CAUCUS_DENIED if its signature is stale, misdirected, replayed or wrong. */
bool sender_check(const struct signed_message *message, struct nonces *nonces, double wall,
                  json_t **sender, struct caucus_error *error);
bool sender_is_verified(const json_t *sender);
