/* http_server.h: HTTP and HTTPS on one address, on a loop, over libmicrohttpd. It refuses what is
 * past a limit or comes from another site's page, and hands over every other request whole. */
#pragma once

#include "core/loop.h"
#include "net/http_address.h"

struct http_server;

/* One request. It lasts until it is answered, even if the client leaves. */
struct http_exchange {
    const char *method;
    const char *path; /* decoded, without the query */
    GString *body;
};

/* Borrowed for the server's life. */
struct http_server_settings {
    const char *certificate_file, *key_file; /* PEM; both or neither */
    const GPtrArray *allowed_hosts;          /* optional: names that a proxy passes on */
    size_t max_body;
    unsigned max_connections, idle_seconds;
    /* Optional; asked once the headers are in. If false, `handle` gets an empty body. */
    bool (*wants_body)(void *context, const struct http_exchange *exchange);
    /* Must answer once, now or later. */
    void (*handle)(void *context, struct http_exchange *exchange);
    void *context;
};

struct http_server *http_server_new(struct loop *loop, const struct http_address *address,
                                    const struct http_server_settings *settings,
                                    struct caucus_error *error);
/* Once every exchange is answered and every tunnel closed; not from `handle`. Accepts nullptr. */
void http_server_free(struct http_server *server);
/* Such as "http://127.0.0.1:8080", with the port that was really bound. */
const char *http_server_url(const struct http_server *server);

/* nullptr if the request has none. */
const char *http_exchange_header(const struct http_exchange *exchange, const char *name);
/* The same for a parameter of the query, decoded, and for the token of an Authorization header. */
const char *http_exchange_parameter(const struct http_exchange *exchange, const char *name);
const char *http_exchange_bearer(const struct http_exchange *exchange);
/* Takes `body`. `headers` is name, value, name, value, ..., nullptr. */
void http_reply(struct http_exchange *exchange, unsigned status, const char *const *headers,
                GString *body);
/* Answers {"error": message}; the second with one more header. */
void http_refuse(struct http_exchange *exchange, unsigned status, const char *message);
void http_refuse_with(struct http_exchange *exchange, unsigned status, const char *message,
                      const char *name, const char *value);

/* False, having refused, if the request has another method. HEAD counts as GET. */
bool http_require_method(struct http_exchange *exchange, const char *method);

/* A connection that has left HTTP. */
struct http_tunnel {
    int socket; /* to read from; does not block; TLS, if any, is undone for it */
    int outlet; /* to poll when http_tunnel_send would block; without TLS, it is `socket` */
    void *tls;
    struct http_server *server;
    struct MHD_UpgradeResponseHandle *handle;
};

/* `early` is what the client has sent already. `tunnel` is nullptr if the connection was lost. */
typedef void http_upgraded(void *context, const struct http_tunnel *tunnel, const char *early,
                           size_t length);

/* Answers 101. `done` runs once, later. */
void http_upgrade(struct http_exchange *exchange, const char *const *headers, http_upgraded *done,
                  void *context);
/* As send(2). After EAGAIN, the next call must offer the same bytes. */
ssize_t http_tunnel_send(const struct http_tunnel *tunnel, const void *bytes, size_t length,
                         bool more);
/* Stop polling its descriptors first. */
void http_tunnel_close(const struct http_tunnel *tunnel);
