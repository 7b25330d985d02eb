#include "net/http_slot.h"

#include <errno.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"

enum {
    MOST_HEADERS = 1000, /* libcurl takes quadratic time to list them */
    KEPT_BODY_BYTES = 64 * 1024,
};

static size_t on_body(const char *data, size_t, size_t length, void *context)
{
    struct http_slot *slot = context;
    if (length > slot->packet->response_limit - slot->body->len)
        return CURL_WRITEFUNC_ERROR;
    g_string_append_len(slot->body, data, (gssize)length);
    long status = 0;
    if (slot->observe && curl_easy_getinfo(slot->easy, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK)
        slot->observe(slot->observer, (int)status, data, length);
    return length;
}

static size_t on_header(const char *, size_t, size_t length, void *context)
{
    struct http_slot *slot = context;
    return ++slot->header_count > MOST_HEADERS ? CURL_WRITEFUNC_ERROR : length;
}

static bool is_method(const struct http_packet *packet, const char *method)
{
    return strcmp(packet->method, method) == 0;
}

/* libcurl sends a request again if a reused connection dies before any reply. */
static int before_sending(void *context, const char *, const char *, int, int)
{
    struct http_slot *slot = context;
    if (slot->maybe_sent && !is_method(slot->packet, "GET") && !is_method(slot->packet, "HEAD"))
        return CURL_PREREQFUNC_ABORT;
    slot->maybe_sent = true;
    return CURL_PREREQFUNC_OK;
}

static CURLcode share_trust(CURL *, void *tls, void *context)
{
    struct http_shared *shared = context;
    if (!shared->trust)
        shared->trust = tls_load_trust(shared->config->ca_file);
    SSL_CTX_set1_cert_store(tls, shared->trust);
    return CURLE_OK;
}

/* Left to itself, libcurl reads every certificate again for each connection. */
static void set_trust(CURL *easy, struct http_shared *shared)
{
    const char *none = nullptr; /* libcurl checks the type */
    curl_easy_setopt(easy, CURLOPT_CAINFO, none);
    curl_easy_setopt(easy, CURLOPT_CAPATH, none);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, none);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, none);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, share_trust);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, shared);
}

/* The empty strings keep libcurl from reading the environment. */
static void set_proxy(CURL *easy, const struct url *proxy)
{
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy ? proxy->text : "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    if (!proxy)
        return;
    curl_easy_setopt(easy, CURLOPT_PROXYUSERNAME, proxy->user);
    curl_easy_setopt(easy, CURLOPT_PROXYPASSWORD, proxy->password);
}

struct http_slot *http_slot_new(struct http_multi *multi, struct http_shared *shared)
{
    CURL *easy = http_multi_new_easy(multi);
    struct http_slot *slot = g_new(struct http_slot, 1);
    *slot = (struct http_slot){
        .multi = multi,
        .easy = easy,
        .header_list = g_array_new(FALSE, FALSE, sizeof(struct curl_slist)),
        .body = g_string_new(nullptr),
    };
    curl_easy_setopt(easy, CURLOPT_PRIVATE, slot);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, slot->detail);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, slot);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, slot);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, slot);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "caucus/" CAUCUS_VERSION);
    set_trust(easy, shared);
    set_proxy(easy, shared->config->proxy);
    return slot;
}

void http_slot_free(struct http_slot *slot)
{
    if (!slot)
        return;
    curl_easy_cleanup(slot->easy);
    g_array_free(slot->header_list, TRUE);
    g_string_free(slot->body, TRUE);
    g_free(slot);
}

struct http_slot *http_slot_of(CURL *easy)
{
    char *slot;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &slot);
    return (struct http_slot *)(void *)slot;
}

/* Points into `lines`, where curl_slist_append would allocate twice for each. */
static struct curl_slist *link_headers(GArray *list, const char *lines)
{
    g_array_set_size(list, 0);
    for (; *lines; lines += strlen(lines) + 1)
        g_array_append_vals(list, &(struct curl_slist){.data = (char *)lines}, 1);
    struct curl_slist *first = nullptr;
    for (unsigned i = list->len; i-- > 0;) {
        g_array_index(list, struct curl_slist, i).next = first;
        first = &g_array_index(list, struct curl_slist, i);
    }
    return first;
}

static void set_method(CURL *easy, const struct http_packet *packet)
{
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)packet->body_length);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, packet->body);
    curl_easy_setopt(easy, packet->body ? CURLOPT_POST : CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)is_method(packet, "HEAD"));
    bool implied = is_method(packet, packet->body ? "POST" : "GET");
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, implied ? nullptr : packet->method);
}

void http_slot_start(struct http_slot *slot, const struct http_packet *packet, void *owner)
{
    slot->owner = owner;
    slot->packet = packet;
    slot->header_count = 0;
    slot->maybe_sent = false;

    CURL *easy = slot->easy;
    curl_easy_setopt(easy, CURLOPT_URL, packet->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, link_headers(slot->header_list, packet->headers));
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)packet->fresh_connection);
    /* libcurl shares this time among the server's addresses, so a dead one does not use it up. */
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 1 + (long)CLAMP(packet->timeout, 0, HOUR));
    set_method(easy, packet);
    http_multi_add(slot->multi, easy);
}

void http_slot_release(struct http_slot *slot)
{
    http_multi_remove(slot->multi, slot->easy);
    slot->owner = nullptr;
    if (slot->body->allocated_len > KEPT_BODY_BYTES) {
        g_string_free(slot->body, TRUE);
        slot->body = g_string_new(nullptr);
    }
    g_string_truncate(slot->body, 0);
}

static enum caucus_code code_of(CURLcode result)
{
    switch (result) {
    case CURLE_URL_MALFORMAT: return CAUCUS_INVALID;
    case CURLE_OPERATION_TIMEDOUT: return CAUCUS_TIMEOUT;
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION: return CAUCUS_TLS;
    default: return CAUCUS_UNREACHABLE;
    }
}

void http_slot_explain(const struct http_slot *slot, CURLcode result, struct caucus_error *error)
{
    long cause = 0;
    curl_easy_getinfo(slot->easy, CURLINFO_OS_ERRNO, &cause);
    if (result == CURLE_COULDNT_CONNECT && cause == ECONNREFUSED)
        fail(error, CAUCUS_UNREACHABLE, "connection refused");
    else if (result == CURLE_COULDNT_CONNECT && cause)
        fail(error, CAUCUS_UNREACHABLE, "cannot connect: %s", g_strerror((int)cause));
    else if (slot->header_count > MOST_HEADERS)
        fail(error, CAUCUS_TOO_LARGE, "the response has more than %d headers", MOST_HEADERS);
    else if (result == CURLE_WRITE_ERROR)
        fail(error, CAUCUS_TOO_LARGE, "the response is larger than %zu bytes",
             slot->packet->response_limit);
    else if (result == CURLE_ABORTED_BY_CALLBACK)
        fail(error, CAUCUS_UNREACHABLE, "the connection closed before any answer");
    else if (result == CURLE_UNSUPPORTED_PROTOCOL)
        fail(error, CAUCUS_UNREACHABLE, "the answer is not HTTP");
    else
        fail(error, code_of(result), "%s",
             *slot->detail ? slot->detail : curl_easy_strerror(result));
}
