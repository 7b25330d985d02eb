/* It decides before anything is opened: opening a device can act, and closing a database would drop
 * this process's locks on it. */
#include "sandbox/readable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/error.h"
#include "core/path.h"
#include "core/secrets.h"

bool readable_folder(const struct script *script, const char *real)
{
    const GPtrArray *folders = script->agent->worker->config->allow_read;
    for (unsigned i = 0; i < folders->len; i++)
        if (path_lies_in(real, folders->pdata[i]))
            return true;
    return path_lies_in(real, program_folder(script->program));
}

/* Resolves as much of `path` as exists, so that a missing file is judged by where it would be. */
static void resolve_nearest(const char *path, char real[PATH_MAX])
{
    g_autofree char *rest = g_strndup(path, PATH_MAX);
    while (!realpath(*rest ? rest : ".", real)) {
        char *slash = strrchr(rest, '/');
        if (!*rest || g_str_equal(rest, "/")) {
            g_strlcpy(real, "/", PATH_MAX);
            return;
        }
        rest[slash ? MAX(slash - rest, 1) : 0] = '\0';
    }
}

static bool refuse(struct caucus_error *error, int number, const char *path, const char *reason)
{
    fail(error, number == ENOENT ? CAUCUS_NOT_FOUND : CAUCUS_DENIED, "%.500s: %s", path, reason);
    errno = number;
    return false;
}

bool readable_resolve(const struct script *script, const char *path, char real[PATH_MAX],
                      struct caucus_error *error)
{
    struct stat file = {};
    int problem = realpath(path, real) && stat(real, &file) == 0 ? 0 : errno;
    if (problem)
        resolve_nearest(path, real);
    if (!readable_folder(script, real))
        return refuse(error, EACCES, path,
                      "it is outside the script's folder (caucus.folder); reading it needs "
                      "--allow-read DIR");
    if (problem)
        return refuse(error, problem, path, g_strerror(problem));
    const char *bar = secrets_bar_file(script->agent, path);
    if (bar)
        return refuse(error, EACCES, path, bar);
    return S_ISREG(file.st_mode) ||
           refuse(error, EACCES, path, "it is not a regular file; reading it needs --trusted");
}
