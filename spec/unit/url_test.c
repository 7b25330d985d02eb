#include "core/url.h"

#include <glib.h>

static const char *const schemes[] = {"redis", nullptr};

static void test_blanks()
{
    static const char *const texts[] = {"redis://\t/", "redis://a\r\nb", "redis://a b"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_assert_null(url_parse(texts[i], schemes, nullptr));

    struct url *url = url_parse(" redis://host:1/a b/\r\n", schemes, nullptr);
    g_assert_cmpstr(url->text, ==, "redis://host:1/a%20b");
    url_free(url);
}

static void test_path()
{
    static const char *const cases[][2] = {{"redis://host", nullptr},
                                           {"redis://u:p%2Fq@[::1]:1//", nullptr},
                                           {"redis://host/3/", "3"},
                                           {"redis://host/%2F", "/"},
                                           {"redis://host/a%20b/c", "a b/c"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct url *url = url_parse(cases[i][0], schemes, nullptr);
        g_assert_cmpstr(url->path, ==, cases[i][1]);
        url_free(url);
    }
    g_assert_null(url_parse("redis://host/a%00", schemes, nullptr));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/url/blanks around it are dropped, and in its host refused", test_blanks);
    g_test_add_func("/url/its path is decoded", test_path);
    return g_test_run();
}
