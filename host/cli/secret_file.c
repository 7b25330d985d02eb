#include "cli/secret_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"

enum { TRIAL_BYTES = 16384 };

static bool fail_to_write(const char *path, enum caucus_code code, struct caucus_error *error)
{
    return fail(error, code, "cannot write %s: %s", path, g_strerror(errno));
}

/* The name of a new file beside `path`, which the caller frees. nullptr, with errno, on failure. */
static char *write_draft(const char *path, const char *text)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", nullptr);
    int file = mkostemp(draft, O_CLOEXEC); /* its mode is 0600 */
    if (file < 0)
        return nullptr;
    bool written = dprintf(file, "%s%s", text, g_str_has_suffix(text, "\n") ? "" : "\n") > 0 &&
                   fsync(file) == 0;
    int cause = errno;
    close(file);
    if (!written)
        unlink(draft);
    errno = cause;
    return written ? g_steal_pointer(&draft) : nullptr;
}

static bool check_vacant(const char *path, bool replace, struct caucus_error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return fail(error, CAUCUS_INVALID, "%s is not a regular file", path);
    return replace || fail(error, CAUCUS_DUPLICATE, "%s exists; pass --force to replace it", path);
}

char *secret_file_reserve(const char *path, bool replace, struct caucus_error *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *filler = g_strnfill(TRIAL_BYTES, ' ');
    char real[PATH_MAX];
    bool found = g_mkdir_with_parents(folder, S_IRWXU) == 0 && realpath(folder, real);
    g_autofree char *draft = found ? write_draft(path, filler) : nullptr;
    if (!draft) {
        fail_to_write(path, CAUCUS_INVALID, error);
        return nullptr;
    }
    unlink(draft);
    return check_vacant(path, replace, error) ? g_build_filename(real, name, nullptr) : nullptr;
}

bool secret_file_write(const char *path, const char *text, struct caucus_error *error)
{
    g_autofree char *draft = write_draft(path, text);
    if (!draft)
        return fail_to_write(path, CAUCUS_STORAGE, error);
    return rename(draft, path) == 0 ||
           fail(error, CAUCUS_STORAGE, "cannot write %s: %s. Its content is in %s", path,
                g_strerror(errno), draft);
}
