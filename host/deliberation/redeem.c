/* From an invite code to NATS credentials. Only the public half of the key is sent. */
#include "deliberation/redeem.h"

#include <math.h>
#include <string.h>

#include "core/backoff.h"
#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "net/http.h"
#include "net/nkey.h"

enum { DEFAULT_ATTEMPTS = 5, REQUEST_SECONDS = 30 };
enum { UNAUTHORIZED = 401, FORBIDDEN = 403, CONFLICT = 409, SERVER_ERROR = 500, UNAVAILABLE = 503 };
constexpr struct backoff BACKOFF_REDEEM = {1, 32};

struct redemption {
    struct loop *loop;
    struct http_client *client;
    struct url *server;
    enum invite_kind kind;
    struct nkey *key;
    char *code, *body;
    unsigned attempts, most_attempts;
    bool maybe_spent; /* an attempt may have arrived and had no answer */
    struct timer next;

    enum caucus_redemption outcome;
    struct caucus_credentials *credentials;
    struct caucus_error error;
};

/* The code */

const char *invite_local_url(const char *environment)
{
    static const char *const local[] = {"local", "dev", "development", nullptr};
    g_autofree char *word = g_ascii_strdown(environment ? environment : "", -1);
    return g_strv_contains(local, g_strstrip(word)) ? "http://localhost:8080" : nullptr;
}

static bool is_for(const json_t *claims, const char *audience)
{
    return g_strcmp0(json_text_at(claims, "aud"), audience) == 0 ||
           json_array_has(json_object_get(claims, "aud"), audience);
}

bool invite_classify(const char *code, enum invite_kind *kind, struct caucus_error *error)
{
    char *trimmed = g_strstrip(g_strdup(code ? code : ""));
    json_auto_t *claims = jwt_claims(trimmed);
    secret_free(trimmed);
    if (!json_is_object(claims))
        return fail(error, CAUCUS_INVALID,
                    "the invite code is not a JWT, which has three parts joined by dots and no "
                    "spaces; was all of it copied?");
    *kind = is_for(claims, "nsed-agent-redeem") ? INVITE_AGENT : INVITE_OPERATOR;
    return *kind == INVITE_AGENT || !json_object_get(claims, "aud") ||
           is_for(claims, "nsed-operator-redeem") ||
           fail(error, CAUCUS_INVALID, "the code is a JWT, but no invite for an agent or operator");
}

/* The reply */

static char *copy_token(const json_t *reply, const char *key)
{
    const char *text = json_text_at(reply, key);
    return text_is_token(text) ? g_strdup(text) : nullptr;
}

/* The invite is spent by now, so whatever can be used is kept. */
static enum caucus_redemption accept_reply(struct redemption *redemption, const json_t *reply)
{
    struct caucus_credentials *credentials = redemption->credentials;
    bool for_agent = redemption->kind == INVITE_AGENT;
    if (!text_is_token(json_text_at(reply, for_agent ? "user_jwt" : "token"))) {
        fail(&redemption->error, CAUCUS_BAD_REPLY,
             "the reply holds no credentials, and the invite is probably spent");
        return CAUCUS_REDEEM_UNREADABLE;
    }
    char *jwt = copy_token(reply, "user_jwt");
    *credentials = (struct caucus_credentials){
        .creds = jwt ? creds_format(&(struct creds){jwt, redemption->key}) : nullptr,
        .seed = jwt ? nkey_seed(redemption->key) : nullptr,
        .nats_url = g_strdup(json_text_at(reply, "nats_url")),
        .agent_id = g_strdup(json_text_at(reply, "agent_id")),
        .token = for_agent ? nullptr : copy_token(reply, "token"),
    };
    secret_free(jwt);
    return CAUCUS_REDEEMED;
}

static enum caucus_redemption refusal_of(int status, const char *word)
{
    switch (status) {
    case UNAUTHORIZED:
        return g_strcmp0(word, "expired") == 0 ? CAUCUS_REDEEM_EXPIRED : CAUCUS_REDEEM_INVALID_CODE;
    case FORBIDDEN: return CAUCUS_REDEEM_REVOKED;
    case CONFLICT: return CAUCUS_REDEEM_REPLAYED;
    case UNAVAILABLE:
        return g_strcmp0(word, "kv_unavailable") == 0 ? CAUCUS_REDEEM_UNAVAILABLE
                                                      : CAUCUS_REDEEM_NOT_CONFIGURED;
    default: return CAUCUS_REDEEM_UNEXPECTED;
    }
}

static void explain_refusal(struct redemption *redemption, const struct http_response *response)
{
    static const char *const reasons[] = {
        [CAUCUS_REDEEM_EXPIRED] = "the invite has expired; ask for a new one",
        [CAUCUS_REDEEM_INVALID_CODE] = "the orchestrator does not know this invite",
        [CAUCUS_REDEEM_REVOKED] = "the invite was revoked",
        [CAUCUS_REDEEM_REPLAYED] = "the invite has been used already",
        [CAUCUS_REDEEM_UNAVAILABLE] = "the orchestrator's store is unavailable; try again later",
        [CAUCUS_REDEEM_NOT_CONFIGURED] = "the orchestrator is not set up to issue credentials",
        [CAUCUS_REDEEM_UNEXPECTED] = "an unexpected answer",
    };
    g_autoptr(GString) body = g_string_new(response->body);
    g_string_replace(body, redemption->code, "[the code]", 0);
    bool by_us = redemption->outcome == CAUCUS_REDEEM_REPLAYED && redemption->maybe_spent;
    fail(&redemption->error, CAUCUS_REFUSED, "%s%s (HTTP %d%s%.200s)", reasons[redemption->outcome],
         by_us ? ", perhaps by an attempt whose reply was lost" : "", response->status,
         body->len ? ": " : "", body->str);
}

/* Sets the outcome. Returns whether another attempt could end differently. */
static bool judge(struct redemption *redemption, const struct http_response *response)
{
    const struct caucus_error *error = response->error;
    if (error) {
        redemption->outcome = CAUCUS_REDEEM_UNREACHABLE;
        redemption->error = *error;
        redemption->maybe_spent |= response->maybe_sent;
        return error->code == CAUCUS_UNREACHABLE || error->code == CAUCUS_TIMEOUT;
    }
    json_auto_t *reply = json_parse(response->body, response->body_length, nullptr);
    if (response->status / 100 == 2) {
        redemption->outcome = accept_reply(redemption, reply);
        return false;
    }
    redemption->outcome = refusal_of(response->status, json_text_at(reply, "error"));
    explain_refusal(redemption, response);
    return response->status >= SERVER_ERROR && redemption->outcome != CAUCUS_REDEEM_NOT_CONFIGURED;
}

/* Asking */

static void on_response(void *context, const struct http_response *response)
{
    struct redemption *redemption = context;
    if (!judge(redemption, response) || redemption->attempts == redemption->most_attempts) {
        if (redemption->attempts > 1)
            fail(&redemption->error, redemption->error.code, "%s, after %u attempts",
                 redemption->error.message, redemption->attempts);
        loop_quit(redemption->loop);
        return;
    }
    double asked = response->error ? 0 : fmin(http_retry_after(response), BACKOFF_REDEEM.most);
    timer_start(redemption->loop, &redemption->next,
                fmax(backoff_delay(BACKOFF_REDEEM, redemption->attempts), asked));
}

static void attempt(struct timer *timer)
{
    struct redemption *redemption = OWNER(timer, struct redemption, next);
    redemption->attempts++;
    struct http_request request = {
        .method = "POST",
        .server = redemption->server,
        .url = redemption->kind == INVITE_AGENT ? "/redeem-agent" : "/redeem",
        .body = redemption->body,
        .body_length = strlen(redemption->body),
        .timeout = REQUEST_SECONDS,
        .fresh_connection = true,
        .response_limit = MEBIBYTE,
    };
    http_send(redemption->client, &request, on_response, redemption);
}

static bool prepare(struct redemption *redemption, const struct caucus_invite *invite)
{
    struct caucus_error *error = &redemption->error;
    if (!invite_classify(invite->code, &redemption->kind, error))
        return false;
    redemption->server = url_parse(invite->url ? invite->url : "",
                                   (const char *const[]){"http", "https", nullptr}, error);
    if (!redemption->server)
        return fail(error, CAUCUS_INVALID, "the orchestrator's URL: %s", error->message);
    redemption->key = invite->seed ? nkey_from_seed(invite->seed) : nkey_generate();
    if (!redemption->key)
        return fail(error, CAUCUS_INVALID, "the seed is not a NATS user's, which starts with SU");
    redemption->code = g_strstrip(g_strdup(invite->code));
    json_auto_t *body = json_pack("{s:s, s:s}", "code", redemption->code, "user_pub_key",
                                  nkey_public(redemption->key));
    redemption->body = json_to_text(body);
    redemption->loop = loop_new(error);
    return redemption->loop != nullptr;
}

static void run(struct redemption *redemption, const struct caucus_config *config)
{
    redemption->client = http_client_new(redemption->loop, config);
    timer_start(redemption->loop, &redemption->next, 0);
    loop_run(redemption->loop);
    http_client_free(redemption->client);
    loop_free(redemption->loop);
}

enum caucus_redemption caucus_redeem(const struct caucus_config *config,
                                     const struct caucus_invite *invite,
                                     struct caucus_credentials *credentials,
                                     struct caucus_error *error)
{
    *credentials = (struct caucus_credentials){};
    struct redemption redemption = {
        .most_attempts = invite->attempts ? invite->attempts : DEFAULT_ATTEMPTS,
        .next.fire = attempt,
        .outcome = CAUCUS_REDEEM_NOT_SENT,
        .credentials = credentials,
    };
    if (config_check(config, &redemption.error) && prepare(&redemption, invite))
        run(&redemption, config);
    if (error && redemption.outcome != CAUCUS_REDEEMED)
        *error = redemption.error;
    secret_free(redemption.body);
    secret_free(redemption.code);
    nkey_free(redemption.key);
    url_free(redemption.server);
    return redemption.outcome;
}

void caucus_credentials_clear(struct caucus_credentials *credentials)
{
    secret_free(credentials->creds);
    secret_free(credentials->seed);
    secret_free(credentials->token);
    g_free(credentials->nats_url);
    g_free(credentials->agent_id);
    *credentials = (struct caucus_credentials){};
}
