#include "net/nkey.h"

#include <stdint.h>
#include <string.h>

#include <openssl/err.h>
#include <openssl/evp.h>

#include "core/encoding.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "net/tls.h"

enum { KEY_BYTES = 32, CHECKSUM_BYTES = 2, SEED_LENGTH = 58 };

/* A key is spelt as the base32 of a prefix, its bytes and a checksum. */
struct prefix {
    unsigned char bytes[2];
    size_t length;
};

static const struct prefix USER_SEED = {{0x95, 0x00}, 2};
static const char BASE32[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

struct nkey {
    EVP_PKEY *pair;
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
        sum ^= (uint16_t)(bytes[i] << 8);
        for (int bit = 0; bit < 8; bit++)
            sum = (uint16_t)(sum << 1 ^ (sum & 0x8000 ? 0x1021 : 0));
    }
    return sum;
}

static void spell(char *out, struct prefix prefix, const unsigned char key[KEY_BYTES])
{
    unsigned char raw[sizeof prefix.bytes + KEY_BYTES + CHECKSUM_BYTES + 1] = {0};
    memcpy(raw, prefix.bytes, prefix.length);
    memcpy(raw + prefix.length, key, KEY_BYTES);
    size_t length = prefix.length + KEY_BYTES;
    uint16_t sum = checksum(raw, length);
    raw[length++] = sum & 0xff;
    raw[length++] = sum >> 8;
    for (size_t bit = 0; bit < length * 8; bit += 5)
        *out++ = BASE32[(raw[bit / 8] << 8 | raw[bit / 8 + 1]) >> (11 - bit % 8) & 31];
    *out = '\0';
    OPENSSL_cleanse(raw, sizeof raw);
}

/* Takes the bytes out, and checks everything else by spelling them again. */
static bool unspell(const char *text, struct prefix prefix, unsigned char key[KEY_BYTES])
{
    unsigned char raw[SEED_LENGTH * 5 / 8 + 2] = {0};
    const char *digit;
    for (size_t i = 0; i < SEED_LENGTH && text[i] && (digit = strchr(BASE32, text[i])); i++) {
        unsigned bits = (unsigned)(digit - BASE32) << (11 - i * 5 % 8);
        raw[i * 5 / 8] |= bits >> 8;
        raw[i * 5 / 8 + 1] |= bits & 0xff;
    }
    memcpy(key, raw + prefix.length, KEY_BYTES);
    char again[SEED_LENGTH + 1];
    spell(again, prefix, key);
    bool same = strcmp(again, text) == 0;
    OPENSSL_cleanse(raw, sizeof raw);
    OPENSSL_cleanse(again, sizeof again);
    return same;
}

bool nkey_is_public(const char *text, enum nkey_role role)
{
    unsigned char key[KEY_BYTES];
    return unspell(text, public_prefix(role), key);
}

bool nkey_verify(const char *user, const void *data, size_t length,
                 const unsigned char signature[NKEY_SIGNATURE_BYTES])
{
    unsigned char bytes[KEY_BYTES];
    if (!unspell(user, public_prefix(NKEY_USER), bytes))
        return false;
    tls_init();
    EVP_PKEY *key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, bytes, KEY_BYTES);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool good = EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
                EVP_DigestVerify(context, signature, NKEY_SIGNATURE_BYTES, data, length) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return good;
}

static struct nkey *adopt(EVP_PKEY *pair)
{
    unsigned char bytes[KEY_BYTES];
    if (!pair || EVP_PKEY_get_raw_public_key(pair, bytes, &(size_t){KEY_BYTES}) != 1)
        g_error("OpenSSL cannot make an Ed25519 key");
    struct nkey *key = g_new(struct nkey, 1);
    key->pair = pair;
    spell(key->public, public_prefix(NKEY_USER), bytes);
    return key;
}

struct nkey *nkey_generate(void)
{
    tls_init();
    return adopt(EVP_PKEY_Q_keygen(NULL, NULL, "ED25519"));
}

struct nkey *nkey_from_seed(const char *seed)
{
    tls_init();
    unsigned char bytes[KEY_BYTES];
    struct nkey *key = NULL;
    if (unspell(seed, USER_SEED, bytes))
        key = adopt(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, bytes, KEY_BYTES));
    OPENSSL_cleanse(bytes, sizeof bytes);
    return key;
}

void nkey_free(struct nkey *key)
{
    if (key)
        EVP_PKEY_free(key->pair); /* which wipes it */
    g_free(key);
}

const char *nkey_public(const struct nkey *key)
{
    return key->public;
}

char *nkey_seed(const struct nkey *key)
{
    unsigned char bytes[KEY_BYTES];
    EVP_PKEY_get_raw_private_key(key->pair, bytes, &(size_t){KEY_BYTES});
    char *seed = g_malloc(SEED_LENGTH + 1);
    spell(seed, USER_SEED, bytes);
    OPENSSL_cleanse(bytes, sizeof bytes);
    return seed;
}

void nkey_sign(const struct nkey *key, const void *data, size_t length,
               unsigned char signature[NKEY_SIGNATURE_BYTES])
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (EVP_DigestSignInit(context, NULL, NULL, NULL, key->pair) != 1 ||
        EVP_DigestSign(context, signature, &(size_t){NKEY_SIGNATURE_BYTES}, data, length) != 1)
        g_error("OpenSSL cannot sign with an Ed25519 key");
    EVP_MD_CTX_free(context);
}

void secret_free(char *text)
{
    if (text)
        OPENSSL_cleanse(text, strlen(text));
    g_free(text);
}

json_t *jwt_claims(const char *jwt)
{
    const char *first = strchr(jwt, '.'), *last = strrchr(jwt, '.');
    if (!text_is_token(jwt) || !first || strchr(first + 1, '.') != last)
        return NULL;
    g_autoptr(GBytes) text = base64url_decode(first + 1, (size_t)(last - first - 1));
    return text ? json_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), NULL) : NULL;
}

bool creds_read(const char *path, struct creds *creds, struct caucus_error *error)
{
    *creds = (struct creds){0};
    g_autoptr(GError) problem = NULL;
    g_autofree char *text = NULL;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, &problem))
        return fail(error, CAUCUS_DENIED, "%s", problem->message);
    char *rest = text;
    for (char *word; (word = strsep(&rest, " \t\r\n"));)
        if (!creds->jwt && g_str_has_prefix(word, "eyJ")) /* how base64 starts a JSON object */
            creds->jwt = g_strdup(word);
        else if (!creds->key)
            creds->key = nkey_from_seed(word);
    OPENSSL_cleanse(text, length);
    if (creds->jwt && creds->key)
        return true;
    creds_clear(creds);
    return fail(error, CAUCUS_DENIED, "%s does not hold a user's JWT and seed", path);
}

void creds_clear(struct creds *creds)
{
    secret_free(creds->jwt);
    nkey_free(creds->key);
    *creds = (struct creds){0};
}

char *creds_format(const struct creds *creds)
{
    char *seed = nkey_seed(creds->key);
    char *text = g_strconcat("-----BEGIN NATS USER JWT-----\n", creds->jwt,
                             "\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n",
                             seed, "\n------END USER NKEY SEED------\n", NULL);
    secret_free(seed);
    return text;
}
