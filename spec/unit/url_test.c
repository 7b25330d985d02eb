#include "core/url.h"

#include <glib.h>

static const char *const schemes[] = {"redis", NULL};

static void test_blanks(void)
{
    static const char *const texts[] = {"redis://\t/", "redis://a\r\nb", "redis://a b"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_assert_null(url_parse(texts[i], schemes, NULL));

    struct url *url = url_parse(" redis://host:1/a b/\r\n", schemes, NULL);
    g_assert_cmpstr(url->text, ==, "redis://host:1/a%20b");
    url_free(url);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/url/blanks around it are dropped, and in its host refused", test_blanks);
    return g_test_run();
}
