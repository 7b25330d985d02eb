#include "net/http_server.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include <gnutls/gnutls.h>
#include <microhttpd.h>

#include "core/error.h"
#include "core/json.h"

/* The daemon needs one more run to drop a TLS tunnel that has ended, and does not ask for it. */
constexpr double TLS_TUNNEL_SECONDS = 0.5;

struct http_server {
    struct loop *loop;
    const struct http_server_settings *settings;
    struct http_address address;
    char *url, *certificate, *key;
    struct MHD_Daemon *daemon;
    uv_poll_t poll; /* on the daemon's epoll descriptor */
    struct job run;
    struct timer timeout;
    bool closing, had_tunnels;
};

struct exchange {
    struct http_exchange request;
    struct http_server *server;
    struct MHD_Connection *connection;
    size_t received;
    bool suspended, drops_body;
    unsigned status;
    struct MHD_Response *response;
    http_upgraded *upgraded;
    void *context;
};

/* Driving the daemon */

static void run_soon(struct http_server *server)
{
    job_queue(server->loop, &server->run);
}

static unsigned count_connections(const struct http_server *server)
{
    return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)
        ->num_connections;
}

static void run_daemon(struct job *job)
{
    struct http_server *server = OWNER(job, struct http_server, run);
    MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG milliseconds;
    bool timed = MHD_get_timeout(server->daemon, &milliseconds) == MHD_YES;
    double seconds = timed ? (double)milliseconds / 1000 : INFINITY;
    if (server->key && server->had_tunnels && count_connections(server) > 0)
        seconds = fmin(seconds, TLS_TUNNEL_SECONDS);
    if (isfinite(seconds))
        timer_start(server->loop, &server->timeout, seconds);
}

static void on_timeout(struct timer *timer)
{
    run_soon(OWNER(timer, struct http_server, timeout));
}

static void on_activity(uv_poll_t *poll, int, int)
{
    run_soon(OWNER(poll, struct http_server, poll));
}

/* Answering */

const char *http_exchange_header(const struct http_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(OWNER(exchange, struct exchange, request)->connection,
                                       MHD_HEADER_KIND, name);
}

const char *http_exchange_parameter(const struct http_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(OWNER(exchange, struct exchange, request)->connection,
                                       MHD_GET_ARGUMENT_KIND, name);
}

const char *http_exchange_bearer(const struct http_exchange *exchange)
{
    static const char scheme[] = "Bearer ";
    const char *header = http_exchange_header(exchange, "Authorization");
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return nullptr;
    header += strlen(scheme);
    return header + strspn(header, " \t");
}

static void respond(struct exchange *exchange, unsigned status, const char *const *headers,
                    struct MHD_Response *response)
{
    if (!response)
        g_error("out of memory");
    for (; *headers; headers += 2)
        MHD_add_response_header(response, headers[0], headers[1]);
    exchange->status = status;
    exchange->response = response;
    if (exchange->suspended) {
        MHD_resume_connection(exchange->connection);
        run_soon(exchange->server);
    }
}

void http_reply(struct http_exchange *exchange, unsigned status, const char *const *headers,
                GString *body)
{
    size_t length = body->len;
    respond(OWNER(exchange, struct exchange, request), status, headers,
            MHD_create_response_from_buffer_with_free_callback(length, g_string_free(body, FALSE),
                                                               g_free));
}

void http_refuse_with(struct http_exchange *exchange, unsigned status, const char *message,
                      const char *name, const char *value)
{
    json_auto_t *refusal = json_pack("{s:o}", "error", json_lossy_string(message));
    GString *body = g_string_new(nullptr);
    json_write(body, refusal);
    const char *headers[] = {"Content-Type", "application/json", name, value, nullptr};
    http_reply(exchange, status, headers, body);
}

void http_refuse(struct http_exchange *exchange, unsigned status, const char *message)
{
    http_refuse_with(exchange, status, message,
                     status == MHD_HTTP_UNAUTHORIZED ? "WWW-Authenticate" : nullptr, "Bearer");
}

bool http_require_method(struct http_exchange *exchange, const char *method)
{
    bool reads = strcmp(method, "GET") == 0;
    if (strcmp(exchange->method, method) == 0 || (reads && strcmp(exchange->method, "HEAD") == 0))
        return true;
    g_autofree char *message = g_strdup_printf("This route takes %s.", method);
    http_refuse_with(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, message, "Allow",
                     reads ? "GET, HEAD" : method);
    return false;
}

/* Tunnels */

static void on_upgraded(void *context, struct MHD_Connection *connection, void *, const char *early,
                        size_t length, MHD_socket socket, struct MHD_UpgradeResponseHandle *handle)
{
    struct exchange *exchange = context;
    struct http_tunnel tunnel = {socket, socket, nullptr, exchange->server, handle};
    if (exchange->server->key) {
        tunnel.outlet =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        tunnel.tls =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    }
    if (exchange->server->closing) {
        http_tunnel_close(&tunnel);
        return;
    }
    http_upgraded *done = exchange->upgraded;
    exchange->upgraded = nullptr;
    done(exchange->context, &tunnel, early, length);
}

void http_upgrade(struct http_exchange *exchange, const char *const *headers, http_upgraded *done,
                  void *context)
{
    struct exchange *whole = OWNER(exchange, struct exchange, request);
    whole->upgraded = done;
    whole->context = context;
    respond(whole, MHD_HTTP_SWITCHING_PROTOCOLS, headers,
            MHD_create_response_for_upgrade(on_upgraded, whole));
}

/* libmicrohttpd 0.9.75 would relay from `socket` to TLS four bytes at a time. */
ssize_t http_tunnel_send(const struct http_tunnel *tunnel, const void *bytes, size_t length,
                         bool more)
{
    if (!tunnel->tls)
        return send(tunnel->socket, bytes, length,
                    MSG_DONTWAIT | MSG_NOSIGNAL | (more ? MSG_MORE : 0));
    ssize_t sent = gnutls_record_send(tunnel->tls, bytes, length);
    errno = sent == GNUTLS_E_AGAIN || sent == GNUTLS_E_INTERRUPTED ? EAGAIN : EPIPE;
    return MAX(sent, -1);
}

void http_tunnel_close(const struct http_tunnel *tunnel)
{
    MHD_upgrade_action(tunnel->handle, MHD_UPGRADE_ACTION_CLOSE);
    tunnel->server->had_tunnels = true;
    run_soon(tunnel->server);
}

/* Receiving */

static void refuse_as_too_large(struct exchange *exchange)
{
    g_autofree char *message = g_strdup_printf("The request's body is larger than %zu bytes.",
                                               exchange->server->settings->max_body);
    http_refuse(&exchange->request, MHD_HTTP_CONTENT_TOO_LARGE, message);
}

static void screen(struct exchange *exchange)
{
    const struct http_server *server = exchange->server;
    struct http_exchange *request = &exchange->request;
    const char *length = http_exchange_header(request, "Content-Length");
    const char *foreign = http_foreign_site(&server->address, server->settings->allowed_hosts,
                                            http_exchange_header(request, "Host"),
                                            http_exchange_header(request, "Origin"));
    if (foreign)
        http_refuse(request, MHD_HTTP_FORBIDDEN, foreign);
    else if (length && g_ascii_strtoull(length, nullptr, 10) > server->settings->max_body)
        refuse_as_too_large(exchange);
    else if (server->settings->wants_body)
        exchange->drops_body = !server->settings->wants_body(server->settings->context, request);
}

/* No answer can be sent in the middle of a body, so some excess is read and dropped. */
static enum MHD_Result receive(struct exchange *exchange, const char *data, size_t *size)
{
    size_t limit = exchange->server->settings->max_body;
    exchange->received += *size;
    if (exchange->received <= limit && !exchange->drops_body)
        g_string_append_len(exchange->request.body, data, (gssize)*size);
    *size = 0;
    return exchange->received / 2 <= limit ? MHD_YES : MHD_NO;
}

static void hand_over(struct exchange *exchange)
{
    const struct http_server_settings *settings = exchange->server->settings;
    if (exchange->received > settings->max_body)
        refuse_as_too_large(exchange);
    else if (exchange->server->closing)
        http_refuse(&exchange->request, MHD_HTTP_SERVICE_UNAVAILABLE, "The server is stopping.");
    else
        settings->handle(settings->context, &exchange->request);
    exchange->suspended = !exchange->response;
    if (exchange->suspended)
        MHD_suspend_connection(exchange->connection);
}

/* Runs for the headers, for each piece of the body, at its end, and again after a resumption. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *, const char *data, size_t *size,
                                  void **state)
{
    struct exchange *exchange = *state;
    if (!exchange) {
        while (g_str_has_prefix(path, "//")) /* from a base URL that ends in a slash */
            path++;
        *state = exchange = g_new(struct exchange, 1);
        *exchange = (struct exchange){
            {method, path, g_string_new(nullptr)}, server, .connection = connection};
        screen(exchange);
    } else if (*size > 0) {
        return receive(exchange, data, size);
    } else if (!exchange->response) {
        hand_over(exchange);
    }
    return exchange->response ? MHD_queue_response(connection, exchange->status, exchange->response)
                              : MHD_YES;
}

static void on_request_over(void *, struct MHD_Connection *, void **state,
                            enum MHD_RequestTerminationCode)
{
    struct exchange *exchange = g_steal_pointer(state);
    if (!exchange)
        return;
    if (exchange->upgraded)
        exchange->upgraded(exchange->context, nullptr, nullptr, 0);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    g_string_free(exchange->request.body, TRUE);
    g_free(exchange);
}

/* At its own limit the daemon would leave new clients waiting. This turns them away at once. */
static enum MHD_Result has_room(void *context, const struct sockaddr *, socklen_t)
{
    const struct http_server *server = context;
    return count_connections(server) < server->settings->max_connections ? MHD_YES : MHD_NO;
}

/* Creation and destruction */

static bool read_pem(const char *path, char **text, struct caucus_error *error)
{
    g_autoptr(GError) why = nullptr;
    return !path || g_file_get_contents(path, text, nullptr, &why) ||
           fail(error, CAUCUS_INVALID, "%s", why->message);
}

static bool start_daemon(struct http_server *server, struct caucus_error *error)
{
    const struct http_server_settings *settings = server->settings;
    int listener = http_address_listen(&server->address, error);
    if (listener < 0)
        return false;
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)settings->max_connections + 1, nullptr},
        {MHD_OPTION_CONNECTION_TIMEOUT, settings->idle_seconds, nullptr},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_over, nullptr},
        {server->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, server->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, nullptr},
    };
    server->daemon =
        MHD_start_daemon(flags | (server->key ? MHD_USE_TLS : 0), 0, has_room, server, on_request,
                         server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (server->daemon)
        return true;
    if (!server->key)
        return fail(error, CAUCUS_FAILED, "cannot start the HTTP server");
    return fail(error, CAUCUS_INVALID, "%s and %s are not a PEM certificate and its key",
                settings->certificate_file, settings->key_file);
}

static void release(uv_handle_t *poll)
{
    struct http_server *server = OWNER(poll, struct http_server, poll);
    g_free(server->url);
    g_free(server->certificate);
    g_free(server->key);
    g_free(server);
}

struct http_server *http_server_new(struct loop *loop, const struct http_address *address,
                                    const struct http_server_settings *settings,
                                    struct caucus_error *error)
{
    struct http_server *server = g_new(struct http_server, 1);
    *server = (struct http_server){loop, settings, *address, .run.run = run_daemon,
                                   .timeout.fire = on_timeout};
    if (!read_pem(settings->certificate_file, &server->certificate, error) ||
        !read_pem(settings->key_file, &server->key, error) || !start_daemon(server, error)) {
        release((uv_handle_t *)&server->poll);
        return nullptr;
    }
    g_autofree char *authority = http_address_text(&server->address);
    server->url = g_strconcat(server->key ? "https://" : "http://", authority, nullptr);
    uv_poll_init(loop_uv(loop), &server->poll,
                 MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_start(&server->poll, UV_READABLE, on_activity);
    return server;
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    server->closing = true;
    MHD_run(server->daemon); /* sends the last answers */
    uv_close((uv_handle_t *)&server->poll, release);
    MHD_stop_daemon(server->daemon);
    job_cancel(server->loop, &server->run);
    timer_stop(server->loop, &server->timeout);
}

const char *http_server_url(const struct http_server *server)
{
    return server->url;
}
