#include "net/nats_login.h"

#include <string.h>

#include "core/encoding.h"
#include "core/json.h"
#include "net/nkey.h"

static void set(json_t *login, const char *key, const char *text)
{
    if (text)
        json_object_set_new(login, key, json_lossy_string(text));
}

static bool sign(json_t *login, const char *creds_file, const char *nonce,
                 struct caucus_error *error)
{
    struct creds creds;
    if (!creds_read(creds_file, &creds, error))
        return false;
    unsigned char signature[NKEY_SIGNATURE_BYTES];
    nkey_sign(creds.key, nonce, strlen(nonce), signature);
    g_autofree char *text = base64url_encode(signature, sizeof signature);
    set(login, "jwt", creds.jwt);
    set(login, "sig", text);
    creds_clear(&creds);
    return true;
}

bool nats_login(GString *out, struct nats_access access, const char *nonce,
                struct caucus_error *error)
{
    /* Protocol 1 asks for news of the cluster. */
    json_auto_t *login = json_pack("{ss ss ss si sb sb sb sb}", "name", "caucus", "lang", "c",
                                   "version", CAUCUS_VERSION, "protocol", 1, "verbose", false,
                                   "pedantic", false, "headers", true, "no_responders", true);
    const struct url *url = access.url;
    if (url->user && url->password) {
        set(login, "user", url->user);
        set(login, "pass", url->password);
    } else if (url->user || url->password) {
        set(login, "auth_token", url->user ? url->user : url->password);
    } else {
        set(login, "user", access.user);
        set(login, "pass", access.password);
        set(login, "auth_token", access.token);
    }
    /* The same key signs prompts, so a server must not get to choose one of those as its nonce. */
    if (!nonce || strchr(nonce, '\n'))
        nonce = "";
    if (access.creds_file && !sign(login, access.creds_file, nonce, error))
        return false;
    json_write(g_string_append(out, "CONNECT "), login);
    g_string_append(out, "\r\n");
    return true;
}
