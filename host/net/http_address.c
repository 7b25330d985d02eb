#include "net/http_address.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <uv.h>

#include "core/error.h"

/* Splits HOST:PORT. The caller frees the host. The port is -1 if there is none. */
static char *split(const char *authority, int *port)
{
    g_autofree char *url = g_strconcat("//", authority, nullptr);
    char *host = nullptr;
    *port = -1;
    if (!strpbrk(authority, "/@?#"))
        g_uri_split(url, G_URI_FLAGS_NONE, nullptr, nullptr, &host, port, nullptr, nullptr, nullptr,
                    nullptr);
    return host;
}

static bool resolve(const char *host, int port, struct http_address *address)
{
    *address = (struct http_address){};
    struct sockaddr_in *four = (struct sockaddr_in *)&address->socket;
    struct sockaddr_in6 *six = (struct sockaddr_in6 *)&address->socket;
    if (uv_ip4_addr(g_ascii_strcasecmp(host, "localhost") ? host : "127.0.0.1", port, four) == 0)
        address->loopback = ntohl(four->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    else if (uv_ip6_addr(host, port, six) == 0)
        address->loopback = IN6_IS_ADDR_LOOPBACK(&six->sin6_addr);
    else
        return false;
    return true;
}

bool http_address_parse(const char *text, struct http_address *address, struct caucus_error *error)
{
    const char *prefix = *text == ':' ? "127.0.0.1" : strchr(text, ':') ? "" : "127.0.0.1:";
    g_autofree char *whole = g_strconcat(prefix, text, nullptr);
    int port;
    g_autofree char *host = split(whole, &port);
    return (host && port >= 0 && resolve(host, port, address)) ||
           fail(error, CAUCUS_INVALID,
                "'%s' is not an IP address and port, such as 127.0.0.1:8080 or [::1]:8080", text);
}

char *http_address_text(const struct http_address *address)
{
    char host[INET6_ADDRSTRLEN];
    uv_ip_name((const struct sockaddr *)&address->socket, host, sizeof host);
    /* The port has the same place in both families. */
    int port = ntohs(((const struct sockaddr_in *)&address->socket)->sin_port);
    return address->socket.ss_family == AF_INET6 ? g_strdup_printf("[%s]:%d", host, port)
                                                 : g_strdup_printf("%s:%d", host, port);
}

int http_address_listen(struct http_address *address, struct caucus_error *error)
{
    struct sockaddr *name = (struct sockaddr *)&address->socket;
    socklen_t size = sizeof address->socket;
    int listener = socket(name->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 &&
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, name, size) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, name, &size) == 0)
        return listener;

    const char *why = g_strerror(errno);
    g_autofree char *text = http_address_text(address);
    fail(error, CAUCUS_FAILED, "cannot listen on %s: %s", text, why);
    if (listener >= 0)
        close(listener);
    return -1;
}

static bool is_allowed(const GPtrArray *allowed, const char *authority)
{
    int port;
    g_autofree char *host = allowed ? split(authority, &port) : nullptr;
    for (unsigned i = 0; host && i < allowed->len; i++)
        if (g_ascii_strcasecmp(allowed->pdata[i], host) == 0)
            return true;
    return false;
}

static bool is_loopback(const char *authority)
{
    int port;
    g_autofree char *host = split(authority, &port);
    struct http_address address;
    return host && resolve(host, 0, &address) && address.loopback;
}

/* A page reaches a loopback server under its own name if that name resolves to 127.0.0.1. */
const char *http_foreign_site(const struct http_address *address, const GPtrArray *allowed,
                              const char *host, const char *origin)
{
    if (host && address->loopback && !is_loopback(host) && !is_allowed(allowed, host))
        return "The Host header names another site.";
    if (!origin)
        return nullptr;
    const char *authority = strstr(origin, "://");
    bool ours = authority && ((host && g_ascii_strcasecmp(authority + 3, host) == 0) ||
                              is_allowed(allowed, authority + 3));
    return ours ? nullptr : "The Origin header names another site.";
}
