#include "net/websocket.h"

#include <errno.h>
#include <string.h>

#include <openssl/sha.h>
#include <wslay/wslay.h>

#include "core/encoding.h"

/* Pongs queue up for a client that pings and never reads. */
enum { MAX_QUEUED_FRAMES = 1024 };

struct websocket {
    struct loop *loop;
    struct websocket_listener listener;
    wslay_event_context_ptr frames;
    GByteArray *early; /* came with the handshake */
    GQueue inbox;      /* of GBytes */

    enum { UPGRADING, OPEN, LOST } state;
    bool closed; /* by its owner */
    bool broken; /* wslay has failed, and must not read or write again */
    struct http_tunnel tunnel;
    uv_poll_t poll;
    uv_poll_t *outlet; /* on the tunnel's, if that is another descriptor */
    struct job turn;
};

/* Bytes in and out, for wslay */

static ssize_t note_outcome(wslay_event_context_ptr frames, ssize_t count)
{
    if (count > 0)
        return count;
    bool later = count < 0 && (errno == EAGAIN || errno == EINTR);
    wslay_event_set_error(frames, later ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

static ssize_t receive_bytes(wslay_event_context_ptr frames, uint8_t *bytes, size_t room, int,
                             void *context)
{
    struct websocket *socket = context;
    if (socket->inbox.length > 0 || wslay_event_get_queued_msg_count(frames) > MAX_QUEUED_FRAMES) {
        wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK); /* enough for one turn */
        return -1;
    }
    unsigned count = (unsigned)MIN(room, socket->early->len);
    if (count == 0)
        return note_outcome(frames, recv(socket->tunnel.socket, bytes, room, MSG_DONTWAIT));
    memcpy(bytes, socket->early->data, count);
    g_byte_array_remove_range(socket->early, 0, count);
    return count;
}

static ssize_t send_bytes(wslay_event_context_ptr frames, const uint8_t *bytes, size_t length,
                          int flags, void *context)
{
    const struct websocket *socket = context;
    return note_outcome(frames,
                        http_tunnel_send(&socket->tunnel, bytes, length, flags & WSLAY_MSG_MORE));
}

static void keep_message(wslay_event_context_ptr, const struct wslay_event_on_msg_recv_arg *message,
                         void *context)
{
    struct websocket *socket = context;
    if (!wslay_is_ctrl_frame(message->opcode))
        g_queue_push_tail(&socket->inbox, g_bytes_new(message->msg, message->msg_length));
}

/* Taking turns */

static void on_ready(uv_poll_t *poll, int, int)
{
    struct websocket *socket = poll->data;
    job_queue(socket->loop, &socket->turn);
}

/* False once the connection is over. */
static bool exchange_frames(struct websocket *socket)
{
    wslay_event_context_ptr frames = socket->frames;
    if (socket->state != OPEN || socket->broken)
        return false;
    socket->broken = wslay_event_recv(frames) < 0 || wslay_event_send(frames) < 0;
    if (socket->broken || wslay_event_get_queued_msg_count(frames) > MAX_QUEUED_FRAMES)
        return false;
    int reading = wslay_event_want_read(frames) ? UV_READABLE : 0;
    int writing = wslay_event_want_write(frames) ? UV_WRITABLE : 0;
    uv_poll_start(&socket->poll, socket->outlet ? reading : reading | writing, on_ready);
    if (socket->outlet)
        uv_poll_start(socket->outlet, writing, on_ready);
    return reading || writing;
}

/* One callback at most, and last, since it may free the socket. */
static void take_turn(struct job *job)
{
    struct websocket *socket = OWNER(job, struct websocket, turn);
    bool alive = exchange_frames(socket);
    g_autoptr(GBytes) message = g_queue_pop_head(&socket->inbox);
    if (message) {
        job_queue(socket->loop, job);
        socket->listener.message(socket->listener.context, g_bytes_get_data(message, nullptr),
                                 g_bytes_get_size(message));
    } else if (!alive) {
        socket->listener.ended(socket->listener.context);
    }
}

void websocket_send(struct websocket *socket, const char *text, size_t length)
{
    struct wslay_event_msg message = {WSLAY_TEXT_FRAME, (const uint8_t *)text, length};
    wslay_event_queue_msg(socket->frames, &message);
    if (socket->state == OPEN)
        job_queue(socket->loop, &socket->turn);
}

bool websocket_congested(const struct websocket *socket)
{
    return wslay_event_want_write(socket->frames);
}

/* Opening and closing */

static void release(uv_handle_t *poll)
{
    struct websocket *socket = OWNER(poll, struct websocket, poll);
    wslay_event_context_free(socket->frames);
    g_byte_array_unref(socket->early);
    g_queue_clear_full(&socket->inbox, (GDestroyNotify)g_bytes_unref);
    g_free(socket);
}

void websocket_close(struct websocket *socket)
{
    socket->closed = true;
    job_cancel(socket->loop, &socket->turn);
    if (socket->state == LOST) {
        release((uv_handle_t *)&socket->poll);
    } else if (socket->state == OPEN) {
        /* A close frame would overtake what is queued. */
        if (!socket->broken && wslay_event_send(socket->frames) == 0) {
            wslay_event_queue_close(socket->frames, WSLAY_CODE_NORMAL_CLOSURE, nullptr, 0);
            wslay_event_send(socket->frames);
        }
        uv_close((uv_handle_t *)&socket->poll, release);
        if (socket->outlet)
            uv_close((uv_handle_t *)socket->outlet, (uv_close_cb)g_free);
        http_tunnel_close(&socket->tunnel);
    }
}

static void on_upgraded(void *context, const struct http_tunnel *tunnel, const char *early,
                        size_t length)
{
    struct websocket *socket = context;
    socket->state = tunnel ? OPEN : LOST;
    if (tunnel) {
        socket->tunnel = *tunnel;
        g_byte_array_append(socket->early, (const uint8_t *)early, (unsigned)length);
        uv_poll_init(loop_uv(socket->loop), &socket->poll, tunnel->socket);
        socket->poll.data = socket;
    }
    if (tunnel && tunnel->outlet != tunnel->socket) {
        socket->outlet = g_new(uv_poll_t, 1);
        uv_poll_init(loop_uv(socket->loop), socket->outlet, tunnel->outlet);
        socket->outlet->data = socket;
    }
    if (socket->closed)
        websocket_close(socket);
    else
        job_queue(socket->loop, &socket->turn);
}

bool websocket_requested(const struct http_exchange *exchange)
{
    const char *protocol = http_exchange_header(exchange, "Upgrade");
    return protocol && g_ascii_strcasecmp(protocol, "websocket") == 0;
}

/* RFC 6455, section 4.2.1: the base64 of 16 bytes. */
static bool is_key(const char *key)
{
    enum { KEY_LENGTH = 24 };
    return key && strlen(key) == KEY_LENGTH && g_str_has_suffix(key, "==") &&
           base64_is_valid(key, KEY_LENGTH);
}

/* RFC 6455, section 4.2.2. The caller frees it. */
static char *acceptance_of(const char *key)
{
    g_autofree char *salted = g_strconcat(key, "258EAFA5-E914-47DA-95CA-C5AB0DC85B11", nullptr);
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)salted, strlen(salted), digest);
    return g_base64_encode(digest, sizeof digest);
}

struct websocket *websocket_accept(struct loop *loop, struct http_exchange *exchange,
                                   size_t max_message, const struct websocket_listener *listener)
{
    const char *key = http_exchange_header(exchange, "Sec-WebSocket-Key");
    const char *connection = http_exchange_header(exchange, "Connection");
    if (!is_key(key) || strcmp(exchange->method, "GET") != 0 || !connection ||
        !strcasestr(connection, "upgrade") ||
        g_strcmp0(http_exchange_header(exchange, "Sec-WebSocket-Version"), "13") != 0) {
        http_refuse_with(exchange, 400,
                         "A WebSocket needs GET, Connection: Upgrade, a Sec-WebSocket-Key of 16 "
                         "bytes and version 13.",
                         "Sec-WebSocket-Version", "13"); /* RFC 6455, section 4.4 */
        return nullptr;
    }
    struct websocket *socket = g_new(struct websocket, 1);
    *socket =
        (struct websocket){loop, *listener, .early = g_byte_array_new(), .turn.run = take_turn};
    struct wslay_event_callbacks callbacks = {receive_bytes, send_bytes,
                                              .on_msg_recv_callback = keep_message};
    if (wslay_event_context_server_init(&socket->frames, &callbacks, socket) < 0)
        g_error("out of memory");
    wslay_event_config_set_max_recv_msg_length(socket->frames, max_message);

    g_autofree char *acceptance = acceptance_of(key);
    const char *headers[] = {"Upgrade", "websocket", "Sec-WebSocket-Accept", acceptance, nullptr};
    http_upgrade(exchange, headers, on_upgraded, socket);
    return socket;
}
