#include "net/amqp_wire.h"

#include <poll.h>
#include <string.h>

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif

#include "core/bounds.h"
#include "core/error.h"
#include "net/tls.h"

#define COUNT_HEADER "caucus-deliveries"
#define TRACE_HEADER "traceparent"
#define CONSUMER_TAG "caucus"

enum { PUBLISHING = 1, TRANSACTING = 2 };              /* channels */
enum { HEARTBEAT_SECONDS = 8, PATIENCE_SECONDS = 10 }; /* two missed heartbeats are a loss */

struct amqp_wire {
    amqp_connection_state_t connection;
    amqp_listener *listener;
    void *context;
    bool open[AMQP_DEFAULT_MAX_CHANNELS + 1];
    struct caucus_error loss; /* its code is CAUCUS_OK while the connection lasts */
};

bool amqp_available(struct caucus_error *)
{
    return true;
}

/* Failures. Each check returns whether its step succeeded. */

static bool check_status(struct amqp_wire *wire, int status)
{
    bool tls =
        status == AMQP_STATUS_SSL_PEER_VERIFY_FAILED || status == AMQP_STATUS_SSL_CONNECTION_FAILED;
    return status == AMQP_STATUS_OK || fail(&wire->loss, tls ? CAUCUS_TLS : CAUCUS_UNREACHABLE,
                                            "%s", amqp_error_string2(status));
}

static void note_closed(struct amqp_wire *wire, amqp_channel_t channel,
                        const struct caucus_error *error)
{
    if (channel < G_N_ELEMENTS(wire->open))
        wire->open[channel] = false;
    wire->listener(wire->context, NEWS_CLOSED, &(struct amqp_note){channel, .error = error});
}

/* The broker ends a channel, or the connection, and says why. */
static void take_refusal(struct amqp_wire *wire, amqp_channel_t channel,
                         const amqp_method_t *method)
{
    if (method->id == AMQP_CONNECTION_CLOSE_METHOD) {
        const amqp_connection_close_t *close = method->decoded;
        bool denied =
            close->reply_code == AMQP_ACCESS_REFUSED || close->reply_code == AMQP_NOT_ALLOWED;
        fail(&wire->loss, denied ? CAUCUS_DENIED : CAUCUS_UNREACHABLE, "%.*s",
             (int)close->reply_text.len, (const char *)close->reply_text.bytes);
        return;
    }
    const amqp_channel_close_t *close = method->decoded;
    struct caucus_error error;
    fail(&error, CAUCUS_REFUSED, "%.*s", (int)close->reply_text.len,
         (const char *)close->reply_text.bytes);
    check_status(wire, amqp_send_method(wire->connection, channel, AMQP_CHANNEL_CLOSE_OK_METHOD,
                                        &(amqp_channel_close_ok_t){}));
    if (channel < AMQP_FIRST_CHANNEL)
        wire->loss = error;
    else
        note_closed(wire, channel, &error);
}

static bool check_reply(struct amqp_wire *wire, amqp_channel_t channel, amqp_rpc_reply_t reply)
{
    if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION)
        take_refusal(wire, channel, &reply.reply);
    else if (reply.reply_type != AMQP_RESPONSE_NORMAL)
        check_status(wire, reply.library_error ? reply.library_error : AMQP_STATUS_SOCKET_CLOSED);
    return reply.reply_type == AMQP_RESPONSE_NORMAL;
}

/* For the calls that return the broker's answer, or nullptr. */
static bool check_call(struct amqp_wire *wire, amqp_channel_t channel, const void *answer)
{
    return answer || check_reply(wire, channel, amqp_get_rpc_reply(wire->connection));
}

static bool lasts(const struct amqp_wire *wire, struct caucus_error *error)
{
    return wire->loss.code == CAUCUS_OK || fail(error, wire->loss.code, "%s", wire->loss.message);
}

/* Connecting */

/* rabbitmq-c's own check of the name does not know addresses, so OpenSSL's is used. */
static amqp_socket_t *tls_socket(amqp_connection_state_t connection,
                                 const struct amqp_address *address)
{
    tls_init();
    amqp_socket_t *socket = amqp_ssl_socket_new(connection);
    if (!socket)
        return nullptr;
    SSL_CTX *context = amqp_ssl_socket_get_context(socket);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cert_store(context, tls_load_trust(address->ca_file));
    if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_CTX_get0_param(context), address->host))
        X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), address->host, 0);
    amqp_ssl_socket_set_verify_peer(socket, true);
    amqp_ssl_socket_set_verify_hostname(socket, false);
    return socket;
}

static bool log_in(struct amqp_wire *wire, const struct amqp_address *address)
{
    /* Else the broker says nothing when it deletes a queue, or stops reading. */
    amqp_field_value_t yes = {AMQP_FIELD_KIND_BOOLEAN, .value.boolean = true};
    amqp_table_entry_t notices[] = {{amqp_cstring_bytes("consumer_cancel_notify"), yes},
                                    {amqp_cstring_bytes("connection.blocked"), yes}};
    amqp_table_entry_t capabilities = {
        amqp_cstring_bytes("capabilities"),
        {AMQP_FIELD_KIND_TABLE, .value.table = {G_N_ELEMENTS(notices), notices}}};
    return check_reply(
        wire, 0,
        amqp_login_with_properties(wire->connection, address->virtual_host,
                                   AMQP_DEFAULT_MAX_CHANNELS, AMQP_DEFAULT_FRAME_SIZE,
                                   HEARTBEAT_SECONDS, &(amqp_table_t){1, &capabilities},
                                   AMQP_SASL_METHOD_PLAIN, address->user, address->password));
}

static bool open_channel(struct amqp_wire *wire, amqp_channel_t channel)
{
    wire->open[channel] = check_call(wire, channel, amqp_channel_open(wire->connection, channel));
    return wire->open[channel];
}

struct amqp_wire *amqp_wire_open(const struct amqp_address *address, amqp_listener *listener,
                                 void *context, struct caucus_error *error)
{
    struct amqp_wire *wire = g_new(struct amqp_wire, 1);
    *wire = (struct amqp_wire){amqp_new_connection(), listener, .context = context};
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    amqp_set_handshake_timeout(wire->connection, &patience);
    amqp_set_rpc_timeout(wire->connection, &patience);
    amqp_socket_t *socket = address->tls ? tls_socket(wire->connection, address)
                                         : amqp_tcp_socket_new(wire->connection);
    int status = socket ? amqp_socket_open_noblock(socket, address->host, address->port, &patience)
                        : AMQP_STATUS_NO_MEMORY;
    if (status == AMQP_STATUS_SOCKET_ERROR)
        fail(&wire->loss, CAUCUS_UNREACHABLE, "cannot connect");
    else if (check_status(wire, status) && log_in(wire, address) && open_channel(wire, PUBLISHING))
        return wire;
    lasts(wire, error);
    amqp_wire_close(wire, false);
    return nullptr;
}

void amqp_wire_close(struct amqp_wire *wire, bool politely)
{
    /* Closing the connection alone may discard what its channels have yet to route. */
    if (politely &&
        check_reply(wire, 0, amqp_channel_close(wire->connection, PUBLISHING, AMQP_REPLY_SUCCESS)))
        amqp_connection_close(wire->connection, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(wire->connection);
    g_free(wire);
}

/* Orders */

static bool publish(struct amqp_wire *wire, amqp_channel_t channel, const struct amqp_note *note)
{
    amqp_table_entry_t headers[2];
    amqp_basic_properties_t properties = {
        AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_HEADERS_FLAG,
        amqp_cstring_bytes("application/json"), .delivery_mode = AMQP_DELIVERY_PERSISTENT,
        .headers.entries = headers};
    if (note->correlation_id) {
        properties._flags |= AMQP_BASIC_CORRELATION_ID_FLAG;
        properties.correlation_id = amqp_cstring_bytes(note->correlation_id);
    }
    if (note->reply_to) {
        properties._flags |= AMQP_BASIC_REPLY_TO_FLAG;
        properties.reply_to = amqp_cstring_bytes(note->reply_to);
    }
    if (note->traceparent)
        headers[properties.headers.num_entries++] = (amqp_table_entry_t){
            amqp_cstring_bytes(TRACE_HEADER),
            {AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes(note->traceparent)}};
    if (note->count)
        headers[properties.headers.num_entries++] =
            (amqp_table_entry_t){amqp_cstring_bytes(COUNT_HEADER),
                                 {AMQP_FIELD_KIND_I32, .value.i32 = (int32_t)note->count}};
    return check_status(wire, amqp_basic_publish(wire->connection, channel, amqp_empty_bytes,
                                                 amqp_cstring_bytes(note->queue),
                                                 note->reply_to != nullptr, false, &properties,
                                                 (amqp_bytes_t){note->length, (void *)note->body}));
}

static void acknowledge(struct amqp_wire *wire, const struct amqp_note *note)
{
    check_status(wire, amqp_basic_ack(wire->connection, note->channel, note->tag, false));
}

static void requeue(struct amqp_wire *wire, const struct amqp_note *note)
{
    bool ready = wire->open[TRANSACTING] ||
                 (open_channel(wire, TRANSACTING) &&
                  check_call(wire, TRANSACTING, amqp_tx_select(wire->connection, TRANSACTING)));
    if (ready && publish(wire, TRANSACTING, note) &&
        check_call(wire, TRANSACTING, amqp_tx_commit(wire->connection, TRANSACTING)))
        acknowledge(wire, note);
}

static void consume(struct amqp_wire *wire, const struct amqp_note *note)
{
    amqp_connection_state_t connection = wire->connection;
    amqp_channel_t channel = note->channel;
    if (note->channel > (unsigned)amqp_get_channel_max(connection)) {
        struct caucus_error error;
        fail(&error, CAUCUS_OVERLOADED, "the connection has no channel left; raise --threads");
        note_closed(wire, channel, &error);
        return;
    }
    if (!open_channel(wire, channel) ||
        !check_call(wire, channel, amqp_basic_qos(connection, channel, 0, note->count, false)))
        return;
    bool shared = note->queue != nullptr;
    const amqp_queue_declare_ok_t *queue =
        amqp_queue_declare(connection, channel, amqp_cstring_bytes(shared ? note->queue : ""),
                           false, shared, !shared, !shared, amqp_empty_table);
    if (!check_call(wire, channel, queue) || !queue)
        return;
    g_autofree char *name = g_strndup(queue->queue.bytes, queue->queue.len);
    if (check_call(wire, channel,
                   amqp_basic_consume(connection, channel, amqp_cstring_bytes(name),
                                      amqp_cstring_bytes(CONSUMER_TAG), false, !shared, false,
                                      amqp_empty_table)))
        wire->listener(wire->context, NEWS_CONSUMING, &(struct amqp_note){channel, .queue = name});
}

static void close_channel(struct amqp_wire *wire, amqp_channel_t channel,
                          const struct caucus_error *why)
{
    if (check_reply(wire, channel,
                    amqp_channel_close(wire->connection, channel, AMQP_REPLY_SUCCESS)))
        note_closed(wire, channel, why);
}

static bool is_open(const struct amqp_wire *wire, unsigned channel)
{
    return channel < G_N_ELEMENTS(wire->open) && wire->open[channel];
}

bool amqp_wire_obey(struct amqp_wire *wire, enum amqp_order order, const struct amqp_note *note,
                    struct caucus_error *error)
{
    if (order != ORDER_PUBLISH && order != ORDER_CONSUME && !is_open(wire, note->channel))
        return true;
    switch (order) {
    case ORDER_PUBLISH: publish(wire, PUBLISHING, note); break;
    case ORDER_CONSUME: consume(wire, note); break;
    case ORDER_ACK: acknowledge(wire, note); break;
    case ORDER_REQUEUE: requeue(wire, note); break;
    case ORDER_CANCEL:
        check_call(
            wire, note->channel,
            amqp_basic_cancel(wire->connection, note->channel, amqp_cstring_bytes(CONSUMER_TAG)));
        break;
    case ORDER_CLOSE: close_channel(wire, note->channel, nullptr); break;
    }
    return lasts(wire, error);
}

/* News */

static char *text_of(amqp_bytes_t bytes, bool present)
{
    return present && bytes.len <= AMQP_MOST_NAME_BYTES ? g_strndup(bytes.bytes, bytes.len)
                                                        : nullptr;
}

static amqp_field_value_t header(const amqp_basic_properties_t *properties, const char *name)
{
    for (int i = 0;
         properties->_flags & AMQP_BASIC_HEADERS_FLAG && i < properties->headers.num_entries; i++) {
        const amqp_table_entry_t *entry = &properties->headers.entries[i];
        if (entry->key.len == strlen(name) && memcmp(entry->key.bytes, name, entry->key.len) == 0)
            return entry->value;
    }
    return (amqp_field_value_t){.kind = AMQP_FIELD_KIND_VOID};
}

static void read_message(struct amqp_wire *wire, enum amqp_news news, struct amqp_note note)
{
    amqp_message_t message;
    if (!check_reply(wire, 0, amqp_read_message(wire->connection, note.channel, &message, 0)))
        return;
    const amqp_basic_properties_t *properties = &message.properties;
    amqp_field_value_t trace = header(properties, TRACE_HEADER),
                       count = header(properties, COUNT_HEADER);
    g_autofree char *correlation_id =
        text_of(properties->correlation_id, properties->_flags & AMQP_BASIC_CORRELATION_ID_FLAG);
    g_autofree char *reply_to =
        text_of(properties->reply_to, properties->_flags & AMQP_BASIC_REPLY_TO_FLAG);
    g_autofree char *traceparent =
        text_of(trace.value.bytes,
                trace.kind == AMQP_FIELD_KIND_UTF8 || trace.kind == AMQP_FIELD_KIND_BYTES);
    note.correlation_id = correlation_id;
    note.reply_to = reply_to;
    note.traceparent = traceparent;
    note.count = count.kind == AMQP_FIELD_KIND_I32 ? (unsigned)MAX(count.value.i32, 0) : 0;
    if (message.body.len <= MAX_MESSAGE_BYTES) {
        note.body = message.body.len ? message.body.bytes : "";
        note.length = message.body.len;
    }
    if (is_open(wire, note.channel))
        wire->listener(wire->context, news, &note);
    amqp_destroy_message(&message);
}

static void take_alarm(struct amqp_wire *wire, const amqp_connection_blocked_t *alarm)
{
    struct caucus_error error;
    fail(&error, CAUCUS_OVERLOADED, "it takes in no messages while it is %.*s",
         (int)alarm->reason.len, (const char *)alarm->reason.bytes);
    wire->listener(wire->context, NEWS_ALARM, &(struct amqp_note){.error = &error});
}

static void take_method(struct amqp_wire *wire, amqp_channel_t channel, const amqp_method_t *method)
{
    const amqp_basic_deliver_t *delivery = method->decoded;
    struct caucus_error why;
    switch (method->id) {
    case AMQP_BASIC_DELIVER_METHOD:
        read_message(wire, NEWS_DELIVERY,
                     (struct amqp_note){channel, delivery->delivery_tag,
                                        .redelivered = delivery->redelivered});
        break;
    case AMQP_BASIC_RETURN_METHOD:
        read_message(wire, NEWS_RETURNED, (struct amqp_note){.channel = channel});
        break;
    case AMQP_BASIC_CANCEL_METHOD:
        fail(&why, CAUCUS_NOT_FOUND, "the queue was deleted");
        if (is_open(wire, channel))
            close_channel(wire, channel, &why);
        break;
    case AMQP_CONNECTION_BLOCKED_METHOD: take_alarm(wire, method->decoded); break;
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        wire->listener(wire->context, NEWS_ALARM, &(struct amqp_note){});
        break;
    case AMQP_CHANNEL_CLOSE_METHOD:
    case AMQP_CONNECTION_CLOSE_METHOD: take_refusal(wire, channel, method); break;
    default: break;
    }
}

bool amqp_wire_listen(struct amqp_wire *wire, int doorbell, struct caucus_error *error)
{
    while (wire->loss.code == CAUCUS_OK) {
        amqp_frame_t frame;
        amqp_maybe_release_buffers(wire->connection);
        int status = amqp_simple_wait_frame_noblock(wire->connection, &frame, &(struct timeval){});
        if (status == AMQP_STATUS_TIMEOUT) { /* that call also sent any heartbeat that was due */
            struct pollfd both[] = {{amqp_get_sockfd(wire->connection), .events = POLLIN},
                                    {doorbell, .events = POLLIN}};
            poll(both, G_N_ELEMENTS(both), amqp_get_heartbeat(wire->connection) * 1000 / 4);
            if (both[1].revents || !both[0].revents)
                break;
        } else if (check_status(wire, status) && frame.frame_type == AMQP_FRAME_METHOD) {
            take_method(wire, frame.channel, &frame.payload.method);
        }
    }
    return lasts(wire, error);
}
