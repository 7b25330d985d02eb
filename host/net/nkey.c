#include "net/nkey.h"

#include <stdint.h>
#include <string.h>

#include <sodium.h>

#include "core/encoding.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

enum { KEY_BYTES = 32, CHECKSUM_BYTES = 2, SEED_LENGTH = 58 };

/* A key is spelt as the base32 of a prefix, its bytes and a checksum. */
struct prefix {
    unsigned char bytes[2];
    size_t length;
};

static const struct prefix USER_SEED = {{0x95, 0x00}, 2};
static const char BASE32[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

struct nkey {
    unsigned char pair[crypto_sign_SECRETKEYBYTES]; /* the seed, then the public key */
    char public[NKEY_PUBLIC_LENGTH + 1];
};

static struct prefix public_prefix(enum nkey_role role)
{
    return (struct prefix){{(unsigned char)role}, 1};
}

/* CRC-16/XMODEM. */
static uint16_t checksum(const unsigned char *bytes, size_t length)
{
    uint16_t sum = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned top = sum >> 8 ^ bytes[i];
        top ^= top >> 4;
        sum = (uint16_t)((unsigned)sum << 8 ^ top << 12 ^ top << 5 ^ top);
    }
    return sum;
}

static void spell(char *out, struct prefix prefix, const unsigned char key[KEY_BYTES])
{
    unsigned char raw[sizeof prefix.bytes + KEY_BYTES + CHECKSUM_BYTES + 1] = {};
    memcpy(raw, prefix.bytes, prefix.length);
    memcpy(raw + prefix.length, key, KEY_BYTES);
    size_t length = prefix.length + KEY_BYTES;
    uint16_t sum = checksum(raw, length);
    raw[length++] = sum & 0xff;
    raw[length++] = sum >> 8;
    for (size_t bit = 0; bit < length * 8; bit += 5)
        *out++ = BASE32[(raw[bit / 8] << 8 | raw[bit / 8 + 1]) >> (11 - bit % 8) & 31];
    *out = '\0';
    sodium_memzero(raw, sizeof raw);
}

/* Takes the bytes out, and checks everything else by spelling them again. */
static bool unspell(const char *text, struct prefix prefix, unsigned char key[KEY_BYTES])
{
    unsigned char raw[SEED_LENGTH * 5 / 8 + 2] = {};
    for (size_t i = 0; i < SEED_LENGTH && text[i]; i++) {
        int digit = text[i] >= 'A' ? text[i] - 'A' : text[i] - '2' + 26;
        unsigned bits = ((unsigned)digit & 31) << (11 - i * 5 % 8);
        raw[i * 5 / 8] |= bits >> 8;
        raw[i * 5 / 8 + 1] |= bits & 0xff;
    }
    memcpy(key, raw + prefix.length, KEY_BYTES);
    char again[SEED_LENGTH + 1];
    spell(again, prefix, key);
    bool same = strcmp(again, text) == 0;
    sodium_memzero(raw, sizeof raw);
    sodium_memzero(again, sizeof again);
    return same;
}

bool nkey_is_public(const char *text, enum nkey_role role)
{
    unsigned char key[KEY_BYTES];
    return unspell(text, public_prefix(role), key);
}

static void start_library()
{
    if (sodium_init() < 0)
        g_error("libsodium cannot start");
}

bool nkey_verify(const char *user, const void *data, size_t length,
                 const unsigned char signature[NKEY_SIGNATURE_BYTES])
{
    unsigned char bytes[KEY_BYTES];
    start_library();
    return unspell(user, public_prefix(NKEY_USER), bytes) &&
           crypto_sign_verify_detached(signature, data, length, bytes) == 0;
}

/* Wipes `seed`. The key's memory is kept out of swap and core dumps. */
static struct nkey *grow(unsigned char seed[KEY_BYTES])
{
    struct nkey *key = sodium_malloc(sizeof *key);
    if (!key)
        g_error("no memory for a key");
    unsigned char bytes[KEY_BYTES];
    crypto_sign_seed_keypair(bytes, key->pair, seed);
    sodium_memzero(seed, KEY_BYTES);
    spell(key->public, public_prefix(NKEY_USER), bytes);
    return key;
}

struct nkey *nkey_generate()
{
    unsigned char seed[KEY_BYTES];
    start_library();
    randombytes_buf(seed, sizeof seed);
    return grow(seed);
}

struct nkey *nkey_from_seed(const char *seed)
{
    unsigned char bytes[KEY_BYTES];
    start_library();
    if (unspell(seed, USER_SEED, bytes))
        return grow(bytes);
    sodium_memzero(bytes, sizeof bytes);
    return nullptr;
}

void nkey_free(struct nkey *key)
{
    sodium_free(key); /* which wipes it */
}

const char *nkey_public(const struct nkey *key)
{
    return key->public;
}

char *nkey_seed(const struct nkey *key)
{
    char *seed = g_malloc(SEED_LENGTH + 1);
    spell(seed, USER_SEED, key->pair);
    return seed;
}

void nkey_sign(const struct nkey *key, const void *data, size_t length,
               unsigned char signature[NKEY_SIGNATURE_BYTES])
{
    crypto_sign_detached(signature, nullptr, data, length, key->pair);
}

void secret_free(char *text)
{
    if (text)
        sodium_memzero(text, strlen(text));
    g_free(text);
}

json_t *jwt_claims(const char *jwt)
{
    const char *first = strchr(jwt, '.'), *last = strrchr(jwt, '.');
    if (!text_is_token(jwt) || !first || strchr(first + 1, '.') != last)
        return nullptr;
    g_autoptr(GBytes) text = base64url_decode(first + 1, (size_t)(last - first - 1));
    return text ? json_parse(g_bytes_get_data(text, nullptr), g_bytes_get_size(text), nullptr)
                : nullptr;
}

bool creds_read(const char *path, struct creds *creds, struct caucus_error *error)
{
    *creds = (struct creds){};
    g_autoptr(GError) problem = nullptr;
    g_autofree char *text = nullptr;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, &problem))
        return fail(error, CAUCUS_DENIED, "%s", problem->message);
    char *rest = text;
    for (char *word; (word = strsep(&rest, " \t\r\n"));)
        if (!creds->jwt && g_str_has_prefix(word, "eyJ")) /* how base64 starts a JSON object */
            creds->jwt = g_strdup(word);
        else if (!creds->key)
            creds->key = nkey_from_seed(word);
    sodium_memzero(text, length);
    if (creds->jwt && creds->key)
        return true;
    creds_clear(creds);
    return fail(error, CAUCUS_DENIED, "%s does not hold a user's JWT and seed", path);
}

void creds_clear(struct creds *creds)
{
    secret_free(creds->jwt);
    nkey_free(creds->key);
    *creds = (struct creds){};
}

char *creds_format(const struct creds *creds)
{
    char *seed = nkey_seed(creds->key);
    char *text = g_strconcat("-----BEGIN NATS USER JWT-----\n", creds->jwt,
                             "\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n",
                             seed, "\n------END USER NKEY SEED------\n", nullptr);
    secret_free(seed);
    return text;
}
