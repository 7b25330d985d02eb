#include "net/nats_dial.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "net/nkey.h"

enum { CONNECT_MS = 4000, WRITE_MS = 7000, PING_MS = 4000, UNANSWERED_PINGS = 2 };

/* nats.c puts credentials between the quotes of its JSON greeting as they are. */
static char *json_escaped(const char *text)
{
    if (!text)
        return nullptr;
    GString *escaped = g_string_new(nullptr);
    for (; *text; text++)
        if (*text == '"' || *text == '\\' || g_ascii_iscntrl(*text))
            g_string_append_printf(escaped, "\\u%04x", *text);
        else
            g_string_append_c(escaped, *text);
    return g_string_free(escaped, FALSE);
}

struct nats_dial nats_dial_copy(struct nats_access access, const char *peer, const char *ca_file)
{
    const struct url *url = access.url;
    if (url->user && url->password)
        access = (struct nats_access){url, nullptr, url->user, url->password, access.creds_file};
    else if (url->user || url->password)
        access = (struct nats_access){url, url->user ? url->user : url->password, nullptr, nullptr,
                                      access.creds_file};
    return (struct nats_dial){
        .address = peer ? g_strdup(peer)
                        : g_uri_join(G_URI_FLAGS_NONE, "nats", nullptr, url->host, url->port, "",
                                     nullptr, nullptr),
        .token = json_escaped(access.token),
        .user = json_escaped(access.user),
        .password = json_escaped(access.password),
        .creds_file = g_strdup(access.creds_file),
        .ca_file = g_strdup(ca_file),
        .certified_host = peer ? g_strdup(url->host) : nullptr,
        .secure = g_str_equal(url->scheme, "tls"),
    };
}

void nats_dial_clear(struct nats_dial *dial)
{
    g_free(dial->address);
    g_free(dial->token);
    g_free(dial->user);
    g_free(dial->password);
    g_free(dial->creds_file);
    g_free(dial->ca_file);
    g_free(dial->certified_host);
}

/* The library's own handler prints. This one has nothing to add to natsConnection_GetLastError. */
static void ignore_error(natsConnection *, natsSubscription *, natsStatus, void *)
{
}

static natsStatus give_jwt(char **jwt, char **, void *context)
{
    *jwt = strdup(context); /* the library frees it */
    return *jwt ? NATS_OK : NATS_NO_MEMORY;
}

static natsStatus sign(char **, unsigned char **signature, int *length, const char *nonce,
                       void *key)
{
    *signature = malloc(NKEY_SIGNATURE_BYTES); /* the library frees it */
    if (!*signature)
        return NATS_NO_MEMORY;
    *length = NKEY_SIGNATURE_BYTES;
    nkey_sign(key, nonce, nonce ? strlen(nonce) : 0, *signature); /* an open server sets none */
    return NATS_OK;
}

static natsStatus configure(natsOptions *options, const struct nats_dial *dial,
                            const struct creds *creds)
{
    natsOptions_SetName(options, "caucus");
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetTimeout(options, CONNECT_MS);
    natsOptions_SetWriteDeadline(options, WRITE_MS);
    natsOptions_SetPingInterval(options, PING_MS);
    natsOptions_SetMaxPingsOut(options, UNANSWERED_PINGS);
    natsOptions_UseGlobalMessageDelivery(options, true); /* or each subscription has a thread */
    natsOptions_SetErrorHandler(options, ignore_error, nullptr);
    natsOptions_SetToken(options, dial->token);
    natsOptions_SetUserInfo(options, dial->user, dial->password);

    natsStatus status = natsOptions_SetURL(options, dial->address);
    if (status == NATS_OK && dial->secure)
        status = natsOptions_SetSecure(options, true);
    if (status == NATS_OK && dial->ca_file) /* a plain address may be told to use TLS too */
        status = natsOptions_LoadCATrustedCertificates(options, dial->ca_file);
    if (status == NATS_OK && dial->certified_host) /* peers go by their IP addresses */
        status = natsOptions_SetExpectedHostname(options, dial->certified_host);
    if (status == NATS_OK && creds->jwt)
        status = natsOptions_SetUserCredentialsCallbacks(options, give_jwt, creds->jwt, sign,
                                                         creds->key);
    return status;
}

/* The library's messages start with its own file and line, as in "(conn.c:12): ". */
static const char *last_error(natsStatus status)
{
    const char *text = nats_GetLastError(nullptr);
    const char *place_end = text ? strstr(text, "): ") : nullptr;
    return place_end ? place_end + strlen("): ") : natsStatus_GetText(status);
}

static void explain(natsStatus status, struct caucus_error *error)
{
    switch (status) {
    case NATS_NO_SERVER: fail(error, CAUCUS_UNREACHABLE, "cannot connect"); break;
    case NATS_TIMEOUT: fail(error, CAUCUS_TIMEOUT, "no answer in %d s", CONNECT_MS / 1000); break;
    case NATS_CONNECTION_AUTH_FAILED:
        fail(error, CAUCUS_DENIED, "the server refused the login: %s", last_error(status));
        break;
    case NATS_SECURE_CONNECTION_WANTED:
        fail(error, CAUCUS_TLS, "TLS failed: the server does not offer it");
        break;
    case NATS_SSL_ERROR: fail(error, CAUCUS_TLS, "TLS failed: %s", last_error(status)); break;
    default: fail(error, CAUCUS_UNREACHABLE, "%s", last_error(status));
    }
}

static natsConnection *connect_with(const struct nats_dial *dial, const struct creds *creds,
                                    natsConnectionHandler closed, void *context,
                                    struct caucus_error *error)
{
    natsOptions *options = nullptr;
    natsConnection *connection = nullptr;
    natsStatus status = natsOptions_Create(&options);
    if (status == NATS_OK)
        status = configure(options, dial, creds);
    if (status == NATS_OK)
        status = natsOptions_SetClosedCB(options, closed, context);
    if (status == NATS_OK)
        status = natsConnection_Connect(&connection, options);
    if (status != NATS_OK)
        explain(status, error);
    natsOptions_Destroy(options);
    return connection;
}

/* nats.c frees messages on a thread of its own, which would interrupt a busy loop for each one. Its
 * housekeeping threads start here and inherit a policy under which they wait their turn. */
static void start_library()
{
    const struct sched_param plain = {};
    bool demoted =
        sched_getscheduler(0) == SCHED_OTHER && sched_setscheduler(0, SCHED_BATCH, &plain) == 0;
    struct sigaction embedders; /* nats_Open has the whole process ignore SIGPIPE */
    sigaction(SIGPIPE, nullptr, &embedders);
    nats_Open(-1);
    sigaction(SIGPIPE, &embedders, nullptr);
    if (demoted)
        sched_setscheduler(0, SCHED_OTHER, &plain);
}

/* The file is read for each attempt, so that renewed credentials take effect. */
natsConnection *nats_dial(const struct nats_dial *dial, natsConnectionHandler closed, void *context,
                          struct caucus_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    struct creds creds = {};
    natsConnection *connection = nullptr;
    if (!dial->creds_file || creds_read(dial->creds_file, &creds, error))
        connection = connect_with(dial, &creds, closed, context, error);
    creds_clear(&creds);
    return connection;
}
