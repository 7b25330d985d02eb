#include "net/nats_link.h"

#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "net/nats_login.h"
#include "net/nats_parser.h"
#include "net/nats_tls.h"

enum { DEFAULT_PORT = 4222, PATIENCE_SECONDS = 6 };

enum state {
    STATE_CONNECTING, /* until the server's INFO */
    STATE_SECURING,   /* the login waits in the output */
    STATE_GREETING,   /* until the PONG that follows the login */
    STATE_UP,
};

struct nats_link {
    struct loop *loop;
    struct nats_access access;
    struct nats_listener listener;
    enum state state;
    struct timer timer;
    unsigned silences; /* the times that it has fired since the server last spoke */

    struct stream *stream;
    SSL *tls;
    GString *input;
    size_t max_payload;
    struct nats_outbox outbox;
    struct job flush;
};

/* Sending */

static void flush(struct job *job)
{
    struct nats_link *link = OWNER(job, struct nats_link, flush);
    GString *output = g_steal_pointer(&link->outbox.output);
    if (link->tls)
        nats_tls_write(link->tls, output);
    else
        stream_write(link->stream, output);
}

/* So that all that one turn of the loop has to say takes one write. */
static void flush_soon(struct nats_link *link)
{
    if (link->outbox.output && link->state >= STATE_GREETING && !list_linked(&link->flush.link))
        job_queue(link->loop, &link->flush);
}

void nats_link_send(struct nats_link *link, const struct nats_order *order)
{
    nats_outbox_add(&link->outbox, order);
    flush_soon(link);
}

const struct nats_outbox *nats_link_outbox(const struct nats_link *link)
{
    return &link->outbox;
}

bool nats_link_settle(struct nats_link *link)
{
    bool settled = nats_outbox_settle(&link->outbox);
    flush_soon(link);
    return settled;
}

/* Receiving */

static bool greet(struct nats_link *link, const json_t *info, struct caucus_error *error)
{
    const struct url *url = link->access.url;
    bool required = json_is_true(json_object_get(info, "tls_required"));
    bool secure = required || g_str_equal(url->scheme, "tls");
    if (secure && !required && !json_is_true(json_object_get(info, "tls_available")))
        return fail(error, CAUCUS_TLS, "TLS failed: the server does not offer it");
    if (!nats_login(nats_outbox_output(&link->outbox), link->access, json_text_at(info, "nonce"),
                    error))
        return false;
    nats_outbox_ping(&link->outbox);
    link->state = secure ? STATE_SECURING : STATE_GREETING;
    if (secure)
        link->tls =
            nats_tls_start(link->listener.tls(link->listener.context), url->host, link->stream);
    return true;
}

/* A later one brings news of the cluster, or the limits of the account. */
static bool on_info(struct nats_link *link, const char *text, struct caucus_error *error)
{
    json_auto_t *info = json_parse(text, strlen(text), NULL);
    json_int_t most = json_integer_value(json_object_get(info, "max_payload"));
    if (!json_is_object(info))
        return fail(error, CAUCUS_BAD_REPLY, "the server does not speak NATS");
    link->max_payload = most > 0 ? (size_t)most : MEBIBYTE;
    if (link->state == STATE_UP)
        link->outbox.max_payload = link->max_payload;
    link->listener.informed(link->listener.context, json_object_get(info, "connect_urls"));
    return link->state != STATE_CONNECTING || greet(link, info, error);
}

static void on_pong(struct nats_link *link)
{
    bool first = link->state == STATE_GREETING;
    link->state = STATE_UP;
    link->outbox.max_payload = link->max_payload;
    struct nats_receipt receipt = nats_outbox_pong(&link->outbox);
    if (first)
        link->listener.up(link->listener.context);
    else
        link->listener.answered(link->listener.context, receipt);
}

/* The only complaint that a connection outlives reads:
 * 'Permissions Violation for Publish to "a.b"' */
static bool on_complaint(struct nats_link *link, const char *quoted, struct caucus_error *error)
{
    g_autofree char *text = g_strstrip(g_strdelimit(g_strdup(quoted), "'", ' '));
    if (link->state != STATE_UP && g_str_has_prefix(text, "Auth"))
        return fail(error, CAUCUS_DENIED, "the server refused the login: %s", text);
    g_auto(GStrv) parts = g_strsplit(quoted, "\"", 3);
    if (!g_str_has_prefix(text, "Permissions Violation") || !parts[1])
        return fail(error, CAUCUS_UNREACHABLE, "the server hung up: %s", text);
    link->listener.refused(link->listener.context, nats_outbox_suspect(&link->outbox),
                           strstr(parts[0], "Publish") ? "publish" : "subscribe", parts[1], text);
    return true;
}

static bool on_operation(void *context, const struct nats_operation *operation,
                         struct caucus_error *error)
{
    struct nats_link *link = context;
    if (link->state == STATE_SECURING)
        return fail(error, CAUCUS_TLS, "TLS failed: the server went on without it");
    if (link->state == STATE_CONNECTING && operation->verb != NATS_INFO &&
        operation->verb != NATS_ERR)
        return fail(error, CAUCUS_BAD_REPLY, "the server does not speak NATS");
    switch (operation->verb) {
    case NATS_INFO: return on_info(link, operation->text, error);
    case NATS_ERR: return on_complaint(link, operation->text, error);
    case NATS_PING: g_string_append(nats_outbox_output(&link->outbox), "PONG\r\n"); break;
    case NATS_PONG: on_pong(link); break;
    case NATS_MSG:
        link->listener.message(link->listener.context, operation->subscription,
                               &operation->message);
    }
    return true;
}

static bool on_received(void *context, const char *data, size_t length, struct caucus_error *error)
{
    struct nats_link *link = context;
    if (link->state == STATE_SECURING) /* what came in the clear must not pass for secured */
        g_string_truncate(link->input, 0);
    if (!link->tls)
        g_string_append_len(link->input, data, (gssize)length);
    else if (!nats_tls_read(link->tls, data, length, link->input, error))
        return false;
    if (link->state == STATE_SECURING && SSL_is_init_finished(link->tls))
        link->state = STATE_GREETING;
    link->silences = 0;
    if (!nats_parse(link->input, on_operation, link, error))
        return false;
    flush_soon(link);
    return true;
}

/* Opening and closing */

static void on_connected(void *context)
{
    (void)context; /* the server speaks first */
}

static void on_failed(void *context, const struct caucus_error *error)
{
    const struct nats_link *link = context;
    struct caucus_error told = *error;
    if (error->code == CAUCUS_REFUSED) /* which callers would take for the server's permissions */
        fail(&told, CAUCUS_UNREACHABLE, "cannot connect");
    link->listener.down(link->listener.context, &told);
}

static void on_timer(struct timer *timer)
{
    struct nats_link *link = OWNER(timer, struct nats_link, timer);
    if (link->state != STATE_UP || link->silences > 1) {
        struct caucus_error error;
        fail(&error, CAUCUS_TIMEOUT, "no answer in %d s", PATIENCE_SECONDS);
        on_failed(link, &error);
        return;
    }
    if (link->silences++)
        nats_outbox_ping(&link->outbox);
    flush_soon(link);
    timer_start(link->loop, timer, PATIENCE_SECONDS);
}

struct nats_link *nats_link_open(struct loop *loop, struct nats_access access,
                                 const struct url *server, struct nats_listener listener)
{
    struct nats_link *link = g_new(struct nats_link, 1);
    *link = (struct nats_link){.loop = loop,
                               .access = access,
                               .listener = listener,
                               .timer.fire = on_timer,
                               .input = g_string_new(NULL),
                               .flush.run = flush};
    timer_start(loop, &link->timer, PATIENCE_SECONDS);
    link->stream =
        stream_open(loop, server->host, server->port < 0 ? DEFAULT_PORT : server->port, NULL,
                    (struct stream_listener){on_connected, on_received, on_failed, link});
    return link;
}

void nats_link_close(struct nats_link *link)
{
    if (!link)
        return;
    timer_stop(link->loop, &link->timer);
    job_cancel(link->loop, &link->flush);
    stream_close(link->stream);
    SSL_free(link->tls);
    g_string_free(link->input, TRUE);
    nats_outbox_clear(&link->outbox);
    g_free(link);
}
