/* One text as the value of every setting, and as a URL, a time, a key and a line for the log. */
#include "core/clock.h"
#include "core/config.h"
#include "core/text.h"
#include "fuzz.h"
#include "net/http_packet.h"
#include "net/nkey.h"

static void try_settings(const char *text)
{
    struct caucus_config *config = caucus_config_new();
    struct caucus_error error;
    for (const struct option *option = config_options; option->name; option++)
        if (!caucus_config_set(config, option->name, text, &error))
            g_assert_true(g_str_has_prefix(error.message, option->name));
    g_assert_true(config->cpu_limit > 0 && config->grace >= 0 && config->memory_limit > 0);
    caucus_config_free(config);
}

/* What is kept for the log must name the same server, with no credentials. */
static void try_url(const char *text)
{
    static const char *const schemes[] = {"http", "redis", "nats", nullptr};
    struct url *url = url_parse(text, schemes, nullptr);
    if (!url)
        return;
    struct url *again = url_parse(url->text, schemes, nullptr);
    g_assert_true(again && !again->user && !again->password && again->port == url->port);
    g_assert_cmpstr(again->host, ==, url->host);
    url_free(again);
    url_free(url);
}

static void try_request(const char *text)
{
    g_autoptr(GString) scratch = g_string_new(nullptr);
    const char *problem;
    g_autofree struct http_packet *packet =
        http_pack(&(struct http_request){.url = text}, scratch, &problem);
    g_assert_true(packet ? !strpbrk(packet->url, "\r\n ") && !strchr(packet->origin, '@')
                         : problem != nullptr);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    try_settings(text);
    try_url(text);
    try_request(text);
    clock_parse(text, &(double){});
    nkey_free(nkey_from_seed(text));

    g_autoptr(GString) line = g_string_new(nullptr);
    text_append_printable(line, text);
    g_assert_true(g_utf8_validate(line->str, -1, nullptr) && !strpbrk(line->str, "\r\n\033"));
    return 0;
}
