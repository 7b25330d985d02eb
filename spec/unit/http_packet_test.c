#include <string.h>

#include "core/bounds.h"
#include "net/http_packet.h"

#define HEADERS(...) ((const char *const[]){__VA_ARGS__, nullptr})

static const struct url server = {.text = "http://host/base", .basic = "dTpwQA=="};

static struct http_packet *pack(struct http_request request)
{
    g_autoptr(GString) scratch = g_string_new(nullptr);
    const char *problem;
    struct http_packet *packet = http_pack(&request, scratch, &problem);
    g_assert_true(!packet != !problem);
    return packet;
}

static void assert_headers(struct http_request request, const char *expected)
{
    g_autofree struct http_packet *packet = pack(request);
    g_autoptr(GString) lines = g_string_new(nullptr);
    for (const char *line = packet->headers; *line; line += strlen(line) + 1)
        g_string_append_printf(lines, "%s|", line);
    g_assert_cmpstr(lines->str, ==, expected);
}

static void the_origin_holds_no_secret()
{
    const char *urls[] = {"HTTPS://Host:8", "https://u:p@host:8/a@b", "https://u:p@q@host:8?key=k",
                          "https://host:8#f"};
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        g_autofree struct http_packet *packet = pack((struct http_request){.url = urls[i]});
        g_assert_cmpstr(packet->origin, ==, "https://host:8");
        g_assert_cmpstr(packet->url, ==, urls[i]);
    }
}

static void headers_follow_from_the_request()
{
    assert_headers((struct http_request){.server = &server, .url = "/"},
                   "Authorization: Basic dTpwQA==|");
    assert_headers((struct http_request){.server = &server, .url = "/", .token = "t", .body = ""},
                   "Authorization: Bearer t|Content-Type: application/json|");
    assert_headers(
        (struct http_request){.server = &server,
                              .url = "/",
                              .body = "",
                              .headers = HEADERS("authorization", "a", "content-type", " ")},
        "authorization: a|content-type;|");
    g_autofree char *large = g_malloc0(MEBIBYTE);
    assert_headers((struct http_request){.url = "http://a", .body = large, .body_length = MEBIBYTE},
                   "Content-Type: application/json|Expect:|");
}

static void malformed_requests_are_refused()
{
    const struct http_request requests[] = {
        {.url = "file:///a"},
        {.url = "host/a"},
        {.url = "http://a/b c"},
        {.url = "http://a/\r\nX: y"},
        {.server = &server, .url = "@other/"},
        {.url = "http://a", .method = ""},
        {.url = "http://a", .method = "GET /b"},
        {.url = "http://a", .method = "head", .body = ""},
        {.url = "http://a", .token = "t\nX: y"},
        {.url = "http://a", .headers = HEADERS("X: y", "z")},
        {.url = "http://a", .headers = HEADERS("X", "y\r\nZ: z")},
        {.url = "http://a", .headers = HEADERS("content-length", "1")},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++)
        g_assert_null(pack(requests[i]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/http_packet/origin", the_origin_holds_no_secret);
    g_test_add_func("/http_packet/headers", headers_follow_from_the_request);
    g_test_add_func("/http_packet/malformed", malformed_requests_are_refused);
    return g_test_run();
}
