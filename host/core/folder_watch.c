#include "core/folder_watch.h"

#include <string.h>

enum { MAX_LINKS = 40 };

struct folder_watch {
    struct loop *loop;
    void (*stirred)(void *context);
    void *context;
    GPtrArray *handles; /* of uv_fs_event_t */
};

static void free_handle(uv_handle_t *handle)
{
    g_free(handle);
}

static void close_handle(void *handle)
{
    uv_close(handle, free_handle);
}

struct folder_watch *folder_watch_new(struct loop *loop, void (*stirred)(void *context),
                                      void *context)
{
    struct folder_watch *watch = g_new(struct folder_watch, 1);
    *watch = (struct folder_watch){loop, stirred, context, g_ptr_array_new()};
    return watch;
}

void folder_watch_free(struct folder_watch *watch)
{
    g_ptr_array_unref(watch->handles);
    g_free(watch);
}

static void on_event(uv_fs_event_t *handle, const char *, int, int)
{
    struct folder_watch *watch = handle->data;
    watch->stirred(watch->context);
}

/* Adds the folder of each symbolic link that resolving `path` meets, and that of the file. */
static void add_folders(GHashTable *folders, const char *path, int links_left)
{
    for (const char *end = path + 1;; end++) {
        end = strchrnul(end, '/');
        g_autofree char *step = g_strndup(path, (size_t)(end - path));
        g_autofree char *folder = g_path_get_dirname(step);
        g_autofree char *target = g_file_read_link(step, nullptr);
        if (target || !*end)
            g_hash_table_add(folders, g_strdup(folder));
        if (target && links_left > 0) {
            g_autofree char *rest =
                g_build_filename(g_path_is_absolute(target) ? "/" : folder, target, end, nullptr);
            add_folders(folders, rest, links_left - 1);
        }
        if (target || !*end)
            return;
    }
}

void folder_watch_aim(struct folder_watch *watch, const GPtrArray *paths)
{
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (unsigned i = 0; i < paths->len; i++)
        add_folders(folders, paths->pdata[i], MAX_LINKS);

    /* The old handles close last, so that a folder which stays is never unwatched. */
    g_autoptr(GPtrArray) previous = watch->handles;
    watch->handles = g_ptr_array_new_with_free_func(close_handle);
    GHashTableIter each;
    g_hash_table_iter_init(&each, folders);
    for (void *folder; g_hash_table_iter_next(&each, &folder, nullptr);) {
        uv_fs_event_t *handle = g_new(uv_fs_event_t, 1);
        uv_fs_event_init(loop_uv(watch->loop), handle);
        handle->data = watch;
        uv_fs_event_start(handle, on_event, folder, 0);
        g_ptr_array_add(watch->handles, handle);
    }
}
