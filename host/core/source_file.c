#include "core/source_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/bounds.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/script.h"

/* Some file systems stamp to the second, so equal stamps prove nothing about a file this fresh. */
enum { STAMP_DOUBT_SECONDS = 2 };

static struct file_content read_content(const char *path, const struct stat *status)
{
    if (access(path, R_OK) < 0)
        return (struct file_content){.error_number = errno};
    if (!S_ISREG(status->st_mode)) /* a pipe would block the loop */
        return (struct file_content){.error_number = S_ISDIR(status->st_mode) ? EISDIR : ESPIPE};
    if (status->st_size > MAX_SCRIPT_BYTES)
        return (struct file_content){.error_number = EFBIG};
    char *text;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, nullptr))
        return (struct file_content){.error_number = EIO};
    return (struct file_content){.text = g_bytes_new_take(text, length)};
}

static bool same_content(struct file_content a, struct file_content b)
{
    return a.text && b.text ? g_bytes_equal(a.text, b.text) : a.error_number == b.error_number;
}

static bool same_stamps(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* Returns whether the metadata differed. */
static bool refresh(struct source_file *file)
{
    struct stat status = {};
    stat(file->path, &status);
    bool touched = !same_stamps(&status, &file->seen);
    if (!touched && file->read_at > (double)status.st_ctim.tv_sec + STAMP_DOUBT_SECONDS &&
        file->latest.error_number != EIO)
        return false;

    file->seen = status;
    file->read_at = clock_wall();
    struct file_content content = read_content(file->path, &status);
    if (!same_content(content, file->latest))
        file->latest_since = clock_steady();
    g_bytes_unref(file->latest.text);
    file->latest = content;
    return touched;
}

struct source_file *source_file_new(const char *path, const char *text)
{
    struct source_file *file = g_new0(struct source_file, 1);
    file->path = g_strdup(path);
    file->on_disk = !text;
    if (text)
        file->latest.text = g_bytes_new(text, strlen(text));
    else
        refresh(file);
    source_file_adopt(file);
    return file;
}

static void forget_settled(struct source_file *file)
{
    g_clear_pointer(&file->settled.text, g_bytes_unref);
    g_clear_pointer(&file->chunk, g_bytes_unref);
    g_clear_pointer(&file->fault, g_free);
}

void source_file_free(void *file)
{
    struct source_file *source = file;
    forget_settled(source);
    g_bytes_unref(source->latest.text);
    g_free(source->path);
    g_free(source);
}

enum file_state source_file_check(struct source_file *file, bool *touched)
{
    if (file->on_disk && refresh(file))
        *touched = true;
    if (same_content(file->latest, file->settled))
        return FILE_SAME;
    return clock_steady() - file->latest_since < SETTLE_SECONDS ? FILE_SETTLING : FILE_CHANGED;
}

void source_file_adopt(struct source_file *file)
{
    forget_settled(file);
    file->settled = file->latest;
    if (file->settled.text)
        g_bytes_ref(file->settled.text);
}

GBytes *source_file_chunk(struct source_file *file, const char *name, struct caucus_error *error)
{
    if (!file->settled.text) {
        int number = file->settled.error_number;
        fail(error, number == ENOENT || number == ENOTDIR ? CAUCUS_NOT_FOUND : CAUCUS_INVALID,
             "cannot read %s: %s", name,
             number == ESPIPE ? "it is not a regular file" : g_strerror(number));
        return nullptr;
    }
    struct caucus_error why;
    if (!file->chunk && !file->fault) {
        file->chunk = script_compile(name, file->settled.text, &why);
        if (!file->chunk)
            file->fault = g_memdup2(&why, sizeof why);
    }
    if (file->fault)
        fail(error, file->fault->code, "%s", file->fault->message);
    return file->chunk;
}
