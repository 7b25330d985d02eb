#include "fabric/identity.h"

#include <string.h>

#include <openssl/sha.h>

#include "core/clock.h"
#include "core/encoding.h"
#include "core/error.h"
#include "core/json.h"

bool is_agent_id(const char *account, const char *user)
{
    if (!account || !user || !nkey_is_public(user, NKEY_USER))
        return false;
    size_t length = strlen(account);
    if (length == NKEY_PUBLIC_LENGTH && *account == 'A')
        return nkey_is_public(account, NKEY_ACCOUNT);
    return g_str_equal(account, "$G") || (length > 0 && base64url_span(account) == length);
}

struct wire_time wire_time(double wall)
{
    struct wire_time time;
    g_snprintf(time.text, sizeof time.text, "%.19sZ", clock_format(wall).text);
    return time;
}

char *claim_to_sign(const struct claim *claim, const void *payload, size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char digits[2 * sizeof digest + 1];
    hex_encode(digits, SHA256(payload, length, digest), sizeof digest);
    return g_strjoin("\n", "AGENT-SENDER-V1", claim->account, claim->user, claim->subject,
                     claim->time, claim->nonce, digits, "", nullptr);
}

/* The metadata has all four. */
static char *registration_to_sign(const json_t *metadata, const char *address)
{
    return g_strjoin("\n", "AGENT-ID-V1", json_text_at(metadata, "user_nkey"),
                     json_text_at(metadata, "account"), json_text_at(metadata, "agent"),
                     json_text_at(metadata, "owner"), address, "", nullptr);
}

bool signature_read(const char *text, unsigned char signature[NKEY_SIGNATURE_BYTES])
{
    g_autoptr(GBytes) bytes = text ? base64url_decode(text, strlen(text)) : nullptr;
    if (!bytes || g_bytes_get_size(bytes) != NKEY_SIGNATURE_BYTES)
        return false;
    memcpy(signature, g_bytes_get_data(bytes, nullptr), NKEY_SIGNATURE_BYTES);
    return true;
}

bool registration_verifies(const json_t *metadata, const char *address)
{
    const char *user = json_text_at(metadata, "user_nkey");
    unsigned char signature[NKEY_SIGNATURE_BYTES];
    if (!is_agent_id(json_text_at(metadata, "account"), user) || !json_text_at(metadata, "agent") ||
        !json_text_at(metadata, "owner") ||
        !signature_read(json_text_at(metadata, "id_sig"), signature))
        return false;
    g_autofree char *lines = registration_to_sign(metadata, address);
    return nkey_verify(user, lines, strlen(lines), signature);
}

struct identity *identity_read(const char *path, struct caucus_error *error)
{
    struct creds creds;
    if (!creds_read(path, &creds, error))
        return nullptr;
    json_auto_t *claims = jwt_claims(creds.jwt);
    const char *user = nkey_public(creds.key);
    const char *account = json_text_at(json_object_get(claims, "nats"), "issuer_account");
    if (!account)
        account = json_text_at(claims, "iss");

    struct identity *identity = nullptr;
    if (g_strcmp0(json_text_at(claims, "sub"), user) == 0 && is_agent_id(account, user)) {
        identity = g_new(struct identity, 1);
        *identity = (struct identity){g_strdup(account), g_steal_pointer(&creds.key),
                                      g_strjoin(".", account, user, nullptr)};
    } else {
        fail(error, CAUCUS_DENIED, "the JWT in %s is not for the seed beside it", path);
    }
    creds_clear(&creds);
    return identity;
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    g_free(identity->account);
    nkey_free(identity->key);
    g_free(identity->id);
    g_free(identity);
}

static json_t *signature_of(const struct identity *identity, const char *lines)
{
    unsigned char signature[NKEY_SIGNATURE_BYTES];
    nkey_sign(identity->key, lines, strlen(lines), signature);
    g_autofree char *text = base64url_encode(signature, sizeof signature);
    return json_string(text);
}

char *identity_sign(const struct identity *identity, const struct nats_outgoing *message,
                    double wall, const char *nonce)
{
    struct wire_time time = wire_time(wall);
    struct claim claim = {identity->account, nkey_public(identity->key), message->subject,
                          time.text, nonce};
    g_autofree char *lines = claim_to_sign(&claim, message->data, message->length);
    json_auto_t *header = json_pack("{si ss ss ss ss ss so}", "v", 1, "account", claim.account,
                                    "user", claim.user, "sub", claim.subject, "ts", claim.time,
                                    "nonce", nonce, "sig", signature_of(identity, lines));
    return json_to_text(header);
}

void identity_register(const struct identity *identity, json_t *metadata, const char *address)
{
    json_object_set_new(metadata, "user_nkey", json_string(nkey_public(identity->key)));
    json_object_set_new(metadata, "account", json_string(identity->account));
    g_autofree char *lines = registration_to_sign(metadata, address);
    json_object_set_new(metadata, "id_sig", signature_of(identity, lines));
}
