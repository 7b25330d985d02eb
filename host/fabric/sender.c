#include "fabric/sender.h"

#include <math.h>
#include <string.h>

#include "core/clock.h"
#include "core/encoding.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "fabric/identity.h"

enum { LONGEST_HEADER = 2048, LONGEST_NAME = 64, LONGEST_NONCE = 64, WINDOW_SECONDS = 30 };

struct nonce {
    double expiry;
    GList link;
    char key[]; /* the user, then the nonce */
};

void nonces_expire(struct nonces *nonces, double wall)
{
    for (struct nonce *old; (old = g_queue_peek_head(&nonces->by_arrival)) && old->expiry < wall;) {
        g_hash_table_remove(nonces->seen, old->key);
        g_free(list_shift(&nonces->by_arrival));
    }
}

void nonces_clear(struct nonces *nonces)
{
    nonces_expire(nonces, INFINITY);
    g_clear_pointer(&nonces->seen, g_hash_table_destroy);
}

/* False if it was there already. */
static bool remember(struct nonces *nonces, const struct claim *claim, double expiry)
{
    if (!nonces->seen)
        nonces->seen = text_table_new();
    struct nonce *nonce = g_malloc0(sizeof *nonce + NKEY_PUBLIC_LENGTH + strlen(claim->nonce) + 1);
    g_stpcpy(g_stpcpy(nonce->key, claim->user), claim->nonce);
    if (g_hash_table_contains(nonces->seen, nonce->key)) {
        g_free(nonce);
        return false;
    }
    nonce->expiry = expiry;
    g_hash_table_add(nonces->seen, nonce->key);
    list_append(&nonces->by_arrival, &nonce->link, nonce);
    return true;
}

/* Its length counts as JavaScript's would, in UTF-16. */
static bool is_name(const char *name)
{
    int units = 0;
    for (; *name; name = g_utf8_next_char(name)) {
        gunichar character = g_utf8_get_char(name);
        if (g_unichar_iscntrl(character))
            return false;
        units += character > 0xffff ? 2 : 1;
    }
    return units <= LONGEST_NAME;
}

static bool is_nonce(const char *nonce)
{
    size_t length = base64url_span(nonce);
    return length > 0 && length <= LONGEST_NONCE && !nonce[length];
}

static bool is_time(const char *text)
{
    for (const char *shape = "0000-00-00T00:00:00"; *shape; shape++, text++)
        if (*shape == '0' ? !g_ascii_isdigit(*text) : *text != *shape)
            return false;
    size_t decimals = *text == '.' ? strspn(text + 1, "0123456789") : 0;
    return g_str_equal(text + (decimals ? decimals + 1 : 0), "Z");
}

static bool malformed(struct caucus_error *error, const char *part)
{
    fail(error, CAUCUS_INVALID, "malformed " SENDER_HEADER " header: bad %s", part);
    return false;
}

/* What a header holds. Only the account and the user are required without a signature. */
struct fields {
    struct claim claim;
    const char *name;
    bool is_signed;
    unsigned char signature[NKEY_SIGNATURE_BYTES];
};

static bool read_fields(const json_t *header, struct fields *fields, struct caucus_error *error)
{
    struct claim *claim = &fields->claim;
    *claim = (struct claim){json_text_at(header, "account"), .user = json_text_at(header, "user")};
    if (!is_agent_id(claim->account, claim->user))
        return malformed(error, "account or user");
    const json_t *signature = json_object_get(header, "sig");
    fields->is_signed = signature != nullptr;
    const struct {
        const char *key, **text;
        bool (*is_good)(const char *text);
        bool required;
    } texts[] = {{"name", &fields->name, is_name, false},
                 {"sub", &claim->subject, nats_is_subject, fields->is_signed},
                 {"ts", &claim->time, is_time, fields->is_signed},
                 {"nonce", &claim->nonce, is_nonce, fields->is_signed}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const json_t *value = json_object_get(header, texts[i].key);
        const char *text = *texts[i].text = json_text(value);
        if ((value || texts[i].required) && !(text && texts[i].is_good(text)))
            return malformed(error, texts[i].key);
    }
    return !signature || signature_read(json_text(signature), fields->signature) ||
           malformed(error, "sig");
}

static bool verify(const struct fields *fields, const struct signed_message *message,
                   struct nonces *nonces, double wall, struct caucus_error *error)
{
    const struct claim *claim = &fields->claim;
    double signed_at;
    if (!clock_parse(claim->time, &signed_at))
        return malformed(error, "ts");
    if (fabs(signed_at - wall) > WINDOW_SECONDS)
        return fail(error, CAUCUS_DENIED, "its time is more than %d s from ours", WINDOW_SECONDS);
    if (!g_str_equal(claim->subject, message->subject))
        return fail(error, CAUCUS_DENIED, "it was signed for another subject");

    g_autofree char *lines = claim_to_sign(claim, message->data, message->length);
    if (!nkey_verify(claim->user, lines, strlen(lines), fields->signature))
        return fail(error, CAUCUS_DENIED, "its signature is wrong");
    nonces_expire(nonces, wall);
    return remember(nonces, claim, signed_at + WINDOW_SECONDS) ||
           fail(error, CAUCUS_DENIED, "it is a replay");
}

bool sender_check(const struct signed_message *message, struct nonces *nonces, double wall,
                  json_t **sender, struct caucus_error *error)
{
    *sender = nullptr;
    if (!message->header)
        return true;
    size_t length = strlen(message->header);
    json_auto_t *header =
        length > LONGEST_HEADER ? nullptr : json_parse(message->header, length, nullptr);
    const json_t *version = json_object_get(header, "v");
    if (!json_is_number(version))
        return malformed(error, header ? "v" : "JSON");
    if (json_number_value(version) != 1)
        return true;
    struct fields fields;
    if (!read_fields(header, &fields, error) ||
        (fields.is_signed && !verify(&fields, message, nonces, wall, error)))
        return false;
    const char *account = fields.claim.account, *user = fields.claim.user;
    g_autofree char *id = g_strconcat(account, ".", user, nullptr);
    const char *const pairs[][2] = {{"trust", fields.is_signed ? "verified" : "claimed"},
                                    {"id", id},
                                    {"account", account},
                                    {"user", user},
                                    {"name", fields.name}};
    *sender = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(pairs) && pairs[i][1]; i++)
        json_object_set_new_nocheck(*sender, pairs[i][0], json_string_nocheck(pairs[i][1]));
    return true;
}

bool sender_is_verified(const json_t *sender)
{
    return g_strcmp0(json_text_at(sender, "trust"), "verified") == 0;
}
