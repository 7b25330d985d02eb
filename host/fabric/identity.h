/* identity.h: who this host is on NATS, and the signatures that prove it. */
#pragma once

#include <jansson.h>

#include "net/nats_message.h"
#include "net/nkey.h"

#define SENDER_HEADER "Agent-Sender"

/* Whether the two make an agent id. Accepts nullptr. */
bool is_agent_id(const char *account, const char *user);

/* UTC to the second, as in 2027-03-01T09:05:00Z. */
struct wire_time {
    char text[21];
};
struct wire_time wire_time(double wall);

/* What the signature of a message covers, beside its payload. */
struct claim {
    const char *account, *user, *subject, *time, *nonce;
};

/* The bytes that are signed. The caller frees them. */
char *claim_to_sign(const struct claim *claim, const void *payload, size_t length);
/* False unless `text` spells exactly one signature. Accepts nullptr. */
bool signature_read(const char *text, unsigned char signature[NKEY_SIGNATURE_BYTES]);
/* Whether a service's `metadata` proves that the user it names serves `address`. */
bool registration_verifies(const json_t *metadata, const char *address);

struct identity {
    char *account;
    struct nkey *key;
    char *id; /* account.user */
};

/* From a credentials file. nullptr on failure. */
struct identity *identity_read(const char *path, struct caucus_error *error);
/* Accepts nullptr. */
void identity_free(struct identity *identity);

/* The value of SENDER_HEADER for `message`. The caller frees it. */
char *identity_sign(const struct identity *identity, const struct nats_outgoing *message,
                    double wall, const char *nonce);
/* Adds the identity and its proof to a service's `metadata`. */
void identity_register(const struct identity *identity, json_t *metadata, const char *address);
