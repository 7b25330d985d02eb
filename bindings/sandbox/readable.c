/* It decides before anything is opened: opening a device can act, and closing a database would drop
 * this process's locks on it. */
#include "sandbox/readable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/error.h"

static bool lies_in(const char *real, const char *folder)
{
    char root[PATH_MAX];
    if (!folder || !realpath(folder, root))
        return false;
    size_t length = g_str_equal(root, "/") ? 0 : strlen(root);
    return strncmp(real, root, length) == 0 && (real[length] == '/' || real[length] == '\0');
}

bool readable_folder(const struct script *script, const char *real)
{
    const GPtrArray *folders = script->agent->worker->config->allow_read;
    for (unsigned i = 0; i < folders->len; i++)
        if (lies_in(real, folders->pdata[i]))
            return true;
    return lies_in(real, program_folder(script->program));
}

static bool is_same_file(const struct stat *file, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

/* Told by name, since the state folder may also be the script's. */
static bool is_state(const struct caucus_config *config, const char *real)
{
    static const char *const endings[] = {".db", ".db-wal", ".db-shm", ".db-journal", ".lock"};
    g_autofree char *folder = config_state_path(config);
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(real, endings[i]))
            return lies_in(real, folder);
    return false;
}

static bool is_private(const struct caucus_config *config, const char *real,
                       const struct stat *file)
{
    bool of_a_process = g_str_has_prefix(real, "/proc/") && g_ascii_isdigit(real[strlen("/proc/")]);
    const char *secrets[] = {config->nats_creds, config->voting_nats_creds, config->tokens_file,
                             config->tls_key_file};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++)
        if (is_same_file(file, secrets[i]))
            return true;
    return of_a_process || is_state(config, real);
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
    struct stat file = {0};
    int problem = realpath(path, real) && stat(real, &file) == 0 ? 0 : errno;
    if (problem)
        resolve_nearest(path, real);
    if (!readable_folder(script, real))
        return refuse(error, EACCES, path,
                      "it is outside the script's folder (caucus.folder); reading it needs "
                      "--allow-read DIR");
    if (problem)
        return refuse(error, problem, path, g_strerror(problem));
    if (is_private(script->agent->worker->config, real, &file))
        return refuse(error, EACCES, path,
                      "it holds the host's state or secrets; reading it needs --trusted");
    return S_ISREG(file.st_mode) ||
           refuse(error, EACCES, path, "it is not a regular file; reading it needs --trusted");
}
