#include "net/stream.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "core/error.h"

enum { READ_BYTES = 128 * 1024 };

/* For each address but the last, which has as long as the owner allows. */
constexpr double ADDRESS_SECONDS = 2;

/* libuv's handles and requests outlive a stream, so each is a block of its own, whose `data` is
 * cleared when the stream lets go of it. */
struct stream {
    struct loop *loop;
    struct stream_listener listener;
    uv_getaddrinfo_t *lookup;
    struct addrinfo *addresses, *untried;
    uv_tcp_t *tcp;
    struct timer give_up; /* on the address being tried */
    int status;           /* what went wrong with that address */
    SSL *tls;             /* reads and writes memory; we carry the bytes */
    bool secured;
    char buffer[READ_BYTES];
};

static void fail_stream(struct stream *stream, enum caucus_code code, const char *cause)
{
    struct caucus_error error;
    fail(&error, code, "%s", cause);
    stream->listener.failed(stream->listener.context, &error);
}

static void free_handle(uv_handle_t *handle)
{
    g_free(handle);
}

static void drop_socket(struct stream *stream)
{
    if (!stream->tcp)
        return;
    stream->tcp->data = nullptr;
    uv_close((uv_handle_t *)g_steal_pointer(&stream->tcp), free_handle);
}

/* A connection that cannot be written to fails on reading too, and is reported there. */
static void on_written(uv_write_t *request, int)
{
    g_string_free(request->data, TRUE);
    g_free(request);
}

static void write_socket(struct stream *stream, GString *data)
{
    uv_write_t *request = g_new(uv_write_t, 1);
    request->data = data;
    uv_buf_t bytes = {.base = data->str, .len = data->len};
    int status = uv_write(request, (uv_stream_t *)stream->tcp, &bytes, 1, on_written);
    if (status < 0)
        on_written(request, status);
}

static void write_records(struct stream *stream)
{
    BIO *outgoing = SSL_get_wbio(stream->tls);
    char *records;
    long length = BIO_get_mem_data(outgoing, &records);
    if (length > 0)
        write_socket(stream, g_string_new_len(records, length));
    (void)BIO_reset(outgoing);
}

void stream_write(struct stream *stream, GString *data)
{
    if (!stream->tls) {
        write_socket(stream, data);
        return;
    }
    SSL_write(stream->tls, data->str, (int)data->len);
    g_string_free(data, TRUE);
    write_records(stream);
}

/* Whether an OpenSSL call that returned `result` merely needs more bytes. */
static bool tls_can_go_on(struct stream *stream, int result, struct caucus_error *error)
{
    int kind = SSL_get_error(stream->tls, result);
    write_records(stream);
    if (kind == SSL_ERROR_WANT_READ)
        return true;
    if (kind == SSL_ERROR_ZERO_RETURN)
        return fail(error, CAUCUS_UNREACHABLE, "the server closed the connection");
    long verdict = SSL_get_verify_result(stream->tls);
    const char *cause = verdict == X509_V_OK ? ERR_reason_error_string(ERR_peek_error())
                                             : X509_verify_cert_error_string(verdict);
    ERR_clear_error();
    return fail(error, CAUCUS_TLS, "TLS failed: %s", cause ? cause : "no reason given");
}

/* The first `length` bytes of the buffer are records; it is then reused for what they held. */
static bool read_records(struct stream *stream, size_t length, struct caucus_error *error)
{
    const struct stream_listener *listener = &stream->listener;
    BIO_write(SSL_get_rbio(stream->tls), stream->buffer, (int)length);
    ERR_clear_error();
    int result = stream->secured ? 1 : SSL_do_handshake(stream->tls);
    if (result == 1 && !stream->secured) {
        stream->secured = true;
        listener->connected(listener->context);
    }
    while (result > 0 && (result = SSL_read(stream->tls, stream->buffer, READ_BYTES)) > 0)
        if (!listener->received(listener->context, stream->buffer, (size_t)result, error))
            return false;
    return tls_can_go_on(stream, result, error);
}

static void lend_buffer(uv_handle_t *tcp, size_t, uv_buf_t *buffer)
{
    struct stream *stream = tcp->data;
    *buffer = uv_buf_init(stream->buffer, READ_BYTES);
}

static void on_read(uv_stream_t *tcp, ssize_t length, const uv_buf_t *buffer)
{
    struct stream *stream = tcp->data;
    const struct stream_listener *listener = &stream->listener;
    struct caucus_error error;
    if (length < 0)
        fail_stream(stream, CAUCUS_UNREACHABLE,
                    length == UV_EOF ? "the server closed the connection"
                                     : uv_strerror((int)length));
    else if (length > 0 && !(stream->tls ? read_records(stream, (size_t)length, &error)
                                         : listener->received(listener->context, buffer->base,
                                                              (size_t)length, &error)))
        listener->failed(listener->context, &error);
}

static void on_connect(uv_connect_t *request, int status)
{
    struct stream *stream = request->handle->data;
    g_free(request);
    if (!stream)
        return;
    if (status < 0) {
        stream->status = status;
        timer_start(stream->loop, &stream->give_up, 0);
        return;
    }
    timer_stop(stream->loop, &stream->give_up);
    uv_tcp_nodelay(stream->tcp, 1);
    uv_read_start((uv_stream_t *)stream->tcp, lend_buffer, on_read);
    if (stream->tls) {
        SSL_connect(stream->tls);
        write_records(stream);
    } else {
        stream->listener.connected(stream->listener.context);
    }
}

static int dial(struct stream *stream, const struct sockaddr *address)
{
    stream->tcp = g_new(uv_tcp_t, 1);
    uv_tcp_init(loop_uv(stream->loop), stream->tcp);
    stream->tcp->data = stream;
    uv_connect_t *request = g_new(uv_connect_t, 1);
    int status = uv_tcp_connect(request, stream->tcp, address, on_connect);
    if (status < 0)
        g_free(request);
    return status;
}

static void try_next_address(struct timer *timer)
{
    struct stream *stream = OWNER(timer, struct stream, give_up);
    while (stream->untried) {
        const struct sockaddr *address = stream->untried->ai_addr;
        stream->untried = stream->untried->ai_next;
        drop_socket(stream);
        stream->status = dial(stream, address);
        if (stream->status < 0)
            continue;
        if (stream->untried)
            timer_start(stream->loop, timer, ADDRESS_SECONDS);
        return;
    }
    fail_stream(stream, CAUCUS_UNREACHABLE, uv_strerror(stream->status));
}

static void on_lookup(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses)
{
    struct stream *stream = lookup->data;
    g_free(lookup);
    if (!stream) {
        uv_freeaddrinfo(addresses);
        return;
    }
    stream->lookup = nullptr;
    stream->status = status;
    stream->addresses = stream->untried = addresses;
    timer_start(stream->loop, &stream->give_up, 0);
}

static SSL *new_tls(SSL_CTX *context, const char *host)
{
    SSL *tls = SSL_new(context);
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    SSL_set1_host(tls, host); /* takes an address too */
    if (!g_hostname_is_ip_address(host))
        SSL_set_tlsext_host_name(tls, host);
    return tls;
}

struct stream *stream_open(struct loop *loop, const char *host, int port, SSL_CTX *tls,
                           struct stream_listener listener)
{
    struct stream *stream = g_new0(struct stream, 1);
    stream->loop = loop;
    stream->listener = listener;
    stream->give_up.fire = try_next_address;
    stream->tls = tls ? new_tls(tls, host) : nullptr;
    stream->lookup = g_new(uv_getaddrinfo_t, 1);
    stream->lookup->data = stream;

    g_autofree char *service = g_strdup_printf("%d", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = uv_getaddrinfo(loop_uv(loop), stream->lookup, on_lookup, host, service, &hints);
    if (status < 0)
        on_lookup(stream->lookup, status, nullptr);
    return stream;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    if (stream->lookup) {
        stream->lookup->data = nullptr;
        uv_cancel((uv_req_t *)stream->lookup);
    }
    drop_socket(stream);
    timer_stop(stream->loop, &stream->give_up);
    uv_freeaddrinfo(stream->addresses);
    SSL_free(stream->tls);
    g_free(stream);
}
