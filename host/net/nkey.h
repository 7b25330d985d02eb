/* nkey.h: NATS's Ed25519 keys, and the credentials files that hold them. Every copy of a seed that
 * is made here is wiped. Several threads may use one key. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "caucus.h"

enum { NKEY_PUBLIC_LENGTH = 56, NKEY_SIGNATURE_BYTES = 64 };

/* The first byte of a public key, which gives it its first letter. */
enum nkey_role { NKEY_ACCOUNT = 0x00, NKEY_USER = 0xa0 };

/* Whether `text` is a public key for `role`, with the right checksum. */
bool nkey_is_public(const char *text, enum nkey_role role);
/* False too if `user` is not a user's public key. */
bool nkey_verify(const char *user, const void *data, size_t length,
                 const unsigned char signature[NKEY_SIGNATURE_BYTES]);

/* A user's key pair. */
struct nkey;

struct nkey *nkey_generate();
/* nullptr if `seed` is not a user's seed ("SU..."). */
struct nkey *nkey_from_seed(const char *seed);
/* Accepts nullptr. */
void nkey_free(struct nkey *key);

/* "U...". Lasts as long as the key. */
const char *nkey_public(const struct nkey *key);
/* End it with secret_free. */
char *nkey_seed(const struct nkey *key);
void nkey_sign(const struct nkey *key, const void *data, size_t length,
               unsigned char signature[NKEY_SIGNATURE_BYTES]);

/* Wipes a string, then g_frees it. Accepts nullptr. */
void secret_free(char *text);

/* A JWT's middle part, unverified, which the caller owns. nullptr if `jwt` is none. */
json_t *jwt_claims(const char *jwt);

struct creds {
    char *jwt;
    struct nkey *key;
};

/* Fails with CAUCUS_DENIED, leaving `creds` zeroed. Any line ends will do. */
bool creds_read(const char *path, struct creds *creds, struct caucus_error *error);
void creds_clear(struct creds *creds);
/* The text of a credentials file. End it with secret_free. */
char *creds_format(const struct creds *creds);
