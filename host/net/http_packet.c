#include "net/http_packet.h"

#include <string.h>

#include "core/bounds.h"

enum { LONGEST_URL = 64 * 1024 };

static bool is_token(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!g_ascii_isalnum(*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return *text != '\0';
}

static bool is_header_value(const char *text)
{
    for (; *text; text++)
        if (g_ascii_iscntrl(*text) && *text != '\t')
            return false;
    return true;
}

static bool has_header(const struct http_request *request, const char *name)
{
    for (const char *const *header = request->headers; header && *header; header += 2)
        if (g_ascii_strcasecmp(*header, name) == 0)
            return true;
    return false;
}

static const char *check_url(const char *url)
{
    if (g_ascii_strncasecmp(url, "http://", strlen("http://")) != 0 &&
        g_ascii_strncasecmp(url, "https://", strlen("https://")) != 0)
        return "the URL must start with http:// or https://";
    const char *at = url;
    for (; *at; at++)
        if (*at == ' ' || g_ascii_iscntrl(*at))
            return "the URL has a space or a control character; percent-encode it";
    return at - url > LONGEST_URL ? "the URL is longer than 64 KiB" : nullptr;
}

static const char *check_head(const struct http_request *request)
{
    if (request->method && !is_token(request->method))
        return "the method must be one word, such as POST";
    if (request->body && request->method && g_ascii_strcasecmp(request->method, "HEAD") == 0)
        return "a HEAD request cannot have a body";
    if (request->token && !is_header_value(request->token))
        return "the token has a line break or another control character";
    for (const char *const *header = request->headers; header && *header; header += 2) {
        if (!is_token(header[0]))
            return "a header's name must be one word, such as X-Request-Id";
        if (!is_header_value(header[1]))
            return "a header's value has a line break or another control character";
    }
    if (has_header(request, "Content-Length") || has_header(request, "Transfer-Encoding"))
        return "Content-Length and Transfer-Encoding follow from the body, and cannot be set";
    return nullptr;
}

/* Appends both and a NUL, and returns where they start. */
static size_t add(GString *out, const char *first, const char *second)
{
    size_t start = out->len;
    g_string_append(out, first);
    g_string_append_len(out, second, (gssize)strlen(second) + 1);
    return start;
}

/* `out` starts with a checked URL. */
static size_t add_origin(GString *out)
{
    size_t start = out->len, scheme = strcspn(out->str, ":") + strlen("://");
    size_t end = scheme + strcspn(out->str + scheme, "/?#"), host = end;
    while (host > scheme && out->str[host - 1] != '@')
        host--;
    for (size_t i = 0; i < end; i++)
        if (i < scheme || i >= host)
            g_string_append_c(out, g_ascii_tolower(out->str[i]));
    g_string_append_c(out, '\0');
    return start;
}

static size_t add_method(GString *out, const char *method)
{
    size_t start = add(out, method ? method : "GET", "");
    for (char *at = out->str + start; *at; at++)
        *at = g_ascii_toupper(*at);
    return start;
}

static void add_authorization(GString *out, const struct http_request *request)
{
    const struct url *server = request->server;
    if (request->token)
        add(out, "Authorization: Bearer ", request->token);
    else if (server && server->basic)
        add(out, "Authorization: Basic ", server->basic);
}

static size_t add_headers(GString *out, const struct http_request *request)
{
    size_t start = out->len;
    for (const char *const *header = request->headers; header && *header; header += 2) {
        const char *value = header[1] + strspn(header[1], " \t");
        g_string_append(out, header[0]);
        add(out, *value ? ": " : ";", value); /* libcurl's spelling of an empty value */
    }
    if (!has_header(request, "Authorization"))
        add_authorization(out, request);
    /* A name with no value stops libcurl from adding its own: a form's type, or a 1 s wait. */
    if (!has_header(request, "Content-Type") && (request->body || request->method))
        add(out, "Content-Type:", request->body ? " application/json" : "");
    if (request->body_length >= MEBIBYTE)
        add(out, "Expect:", "");
    g_string_append_c(out, '\0');
    return start;
}

/* Servers may refuse these without a Content-Length. */
static bool expects_body(const char *method)
{
    return g_str_equal(method, "POST") || g_str_equal(method, "PUT") ||
           g_str_equal(method, "PATCH");
}

struct http_packet *http_pack(const struct http_request *request, GString *scratch,
                              const char **problem)
{
    g_string_truncate(scratch, 0);
    add(scratch, request->server ? request->server->text : "", request->url);
    *problem = check_url(scratch->str);
    if (!*problem && request->server && *request->url && !strchr("/?", *request->url))
        *problem = "the path must start with /"; /* or it would change the host */
    if (!*problem)
        *problem = check_head(request);
    if (*problem)
        return nullptr;

    size_t origin = add_origin(scratch);
    size_t method = add_method(scratch, request->method);
    size_t headers = add_headers(scratch, request);
    size_t body_length = request->body ? request->body_length : 0;
    struct http_packet *packet = g_malloc(sizeof *packet + scratch->len + body_length);
    char *text = packet->text, *body = text + scratch->len;
    *packet = (struct http_packet){
        .origin = text + origin,
        .method = text + method,
        .url = text,
        .headers = text + headers,
        .body = request->body || expects_body(scratch->str + method) ? body : nullptr,
        .body_length = body_length,
        .response_limit = request->response_limit ? request->response_limit : MAX_RESPONSE_BYTES,
        .timeout = request->timeout,
        .fresh_connection = request->fresh_connection,
    };
    memcpy(text, scratch->str, scratch->len);
    if (request->body)
        memcpy(body, request->body, body_length);
    return packet;
}
