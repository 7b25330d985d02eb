#include "core/url.h"

#include <string.h>

#include "core/error.h"

static char *decoded(const char *part)
{
    return part && *part ? g_uri_unescape_string(part, nullptr) : nullptr;
}

static char *path_of(GUri *uri)
{
    const char *path = g_uri_get_path(uri);
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    return end ? g_uri_unescape_segment(path + 1, path + end, nullptr) : nullptr;
}

static char *basic_credentials(const struct url *url)
{
    if (!url->user && !url->password)
        return nullptr;
    g_autofree char *pair = g_strconcat(url->user ? url->user : "", ":", url->password, nullptr);
    return g_base64_encode((const guchar *)pair, strlen(pair));
}

static bool has_blank(const char *text)
{
    for (; *text; text++)
        if (*text == ' ' || g_ascii_iscntrl(*text))
            return true;
    return false;
}

static bool check(GUri *uri, const char *const *schemes, struct caucus_error *error)
{
    const char *host = uri ? g_uri_get_host(uri) : nullptr;
    if (!host || !*host || !g_strv_contains(schemes, g_uri_get_scheme(uri))) {
        g_autofree char *known = g_strjoinv(":// or ", (char **)schemes);
        return fail(error, CAUCUS_INVALID,
                    "expected a URL such as %s://host:port, starting with %s://, with any user "
                    "and password percent-encoded",
                    schemes[0], known);
    }
    /* Either is most often the tail of a password that was not encoded. */
    if (g_uri_get_query(uri) || g_uri_get_fragment(uri) || strchr(g_uri_get_path(uri), '@') ||
        strchr(host, '@') || has_blank(host))
        return fail(error, CAUCUS_INVALID,
                    "the URL has a stray ?, #, @ or space; percent-encode the user and password");
    return true;
}

struct url *url_parse(const char *text, const char *const *schemes, struct caucus_error *error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_autoptr(GUri) uri =
        g_uri_parse(trimmed, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED, nullptr);
    if (!check(uri, schemes, error))
        return nullptr;
    if (strstr(trimmed, "%00")) { /* a part that holds one would be taken for absent */
        fail(error, CAUCUS_INVALID, "the URL holds %%00, which no name or password can");
        return nullptr;
    }

    struct url *url = g_new(struct url, 1);
    *url = (struct url){
        .scheme = g_strdup(g_uri_get_scheme(uri)),
        .host = g_strdup(g_uri_get_host(uri)),
        .port = g_uri_get_port(uri),
        .user = decoded(g_uri_get_user(uri)),
        .password = decoded(g_uri_get_password(uri)),
        .path = path_of(uri),
        .text = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO),
    };
    url->basic = basic_credentials(url);
    for (size_t end = strlen(url->text); url->text[end - 1] == '/'; end--)
        url->text[end - 1] = '\0';
    return url;
}

void url_free(struct url *url)
{
    if (!url)
        return;
    g_free(url->scheme);
    g_free(url->host);
    g_free(url->user);
    g_free(url->password);
    g_free(url->basic);
    g_free(url->path);
    g_free(url->text);
    g_free(url);
}
