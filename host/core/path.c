#include "core/path.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <glib.h>

bool path_lies_in(const char *real, const char *folder)
{
    char root[PATH_MAX];
    if (!folder || !realpath(folder, root))
        return false;
    size_t length = g_str_equal(root, "/") ? 0 : strlen(root);
    return strncmp(real, root, length) == 0 && (real[length] == '/' || real[length] == '\0');
}

char *path_absolute(const char *path)
{
    g_autofree char *here = g_path_is_absolute(path) ? g_strdup("/") : g_get_current_dir();
    GString *whole = g_string_new(here);
    g_string_append_printf(whole, "/%s", path);
    while (g_string_replace(whole, "//", "/", 0) + g_string_replace(whole, "/./", "/", 0) > 0) {
    }
    return g_string_free(whole, FALSE);
}
