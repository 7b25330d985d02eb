/* What scripts/library/tools.lua stands on: finding, reading and searching files, off the loop. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/bounds.h"
#include "core/error.h"
#include "modules/launch.h"
#include "modules/modules.h"
#include "modules/turnstile.h"
#include "runtime/arguments.h"
#include "runtime/text_list.h"
#include "runtime/wait.h"
#include "sandbox/readable.h"

static size_t check_bytes(lua_State *L, int index)
{
    lua_Integer bytes = luaL_checkinteger(L, index);
    luaL_argcheck(L, bytes > 0 && bytes <= MAX_OUTPUT_BYTES, index, "max_bytes is out of range");
    return (size_t)bytes;
}

/* locate(path) -> real path, is_folder, size | nil, message, code. Only what is allowed. */
static int locate(lua_State *L)
{
    const struct script *script = script_of(L);
    const char *path = check_text(L, 1);
    char real[PATH_MAX];
    struct stat status = {};
    struct caucus_error error = {CAUCUS_NOT_FOUND, "it is not a regular file or a folder"};
    bool found = realpath(path, real) && stat(real, &status) == 0;
    bool folder = found && S_ISDIR(status.st_mode);
    bool allowed = script->agent->worker->config->trusted
                       ? folder || (found && S_ISREG(status.st_mode))
                       : (folder && readable_folder(script, real)) ||
                             readable_resolve(script, path, real, &error);
    if (!allowed)
        return push_failure(L, &error);
    lua_pushstring(L, real);
    lua_pushboolean(L, folder);
    lua_pushinteger(L, status.st_size);
    return 3;
}

/* Reading */

static const struct part_type reads_at_once = {turnstile_new, turnstile_free};

struct reading {
    uv_work_t work;
    struct ticket ticket;
    struct loop *loop;
    struct wait *wait; /* nullptr once abandoned */
    bool queued;
    char *path, *bytes;
    size_t limit, expected;
    ssize_t length; /* -1 on failure */
    off_t size;
    int error_number;
};

/* The file may have been swapped since it was located, so it is checked again. */
static void read_in_pool(uv_work_t *work)
{
    struct reading *reading = OWNER(work, struct reading, work);
    int file = open(reading->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    reading->length = -1;
    errno = file < 0 ? errno : EINVAL;
    if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
        reading->size = status.st_size;
        reading->bytes = g_malloc(reading->limit);
        reading->length = read(file, reading->bytes, reading->limit);
    }
    reading->error_number = errno;
    if (file >= 0)
        close(file);
}

static void free_reading(void *data)
{
    struct reading *reading = data;
    g_free(reading->path);
    g_free(reading->bytes);
    g_free(reading);
}

static int push_reading(lua_State *L, void *data)
{
    const struct reading *reading = data;
    if (reading->length < 0) {
        struct caucus_error error;
        fail(&error, CAUCUS_STORAGE, "%s", g_strerror(reading->error_number));
        return push_failure(L, &error);
    }
    lua_pushlstring(L, reading->bytes, (size_t)reading->length);
    lua_pushinteger(L, reading->size);
    return 2;
}

static void on_read(uv_work_t *work, int)
{
    struct reading *reading = OWNER(work, struct reading, work);
    if (!reading->wait) {
        free_reading(reading);
        return;
    }
    turnstile_leave(&reading->ticket);
    wait_finish(reading->wait, (struct outcome){push_reading, free_reading, reading});
}

static void start_reading(struct ticket *ticket)
{
    struct reading *reading = OWNER(ticket, struct reading, ticket);
    reading->queued = true;
    wait_hold(reading->wait, reading->expected);
    uv_queue_work(loop_uv(reading->loop), &reading->work, read_in_pool, on_read);
}

static void abandon_reading(void *operation)
{
    struct reading *reading = operation;
    reading->wait = nullptr;
    turnstile_leave(&reading->ticket);
    if (reading->queued)
        uv_cancel((uv_req_t *)&reading->work); /* on_read runs either way */
    else
        free_reading(reading);
}

/* read(real path, max_bytes, its size when located) -> bytes, its size | nil, message, code.
 * Yields. */
static int read_located(lua_State *L)
{
    const char *path = check_text(L, 1);
    size_t limit = check_bytes(L, 2), size = (size_t)luaL_checkinteger(L, 3);
    struct wait *wait = wait_begin(L);
    struct reading *reading = g_new(struct reading, 1);
    *reading = (struct reading){.ticket.start = start_reading,
                                .loop = script_of(L)->loop,
                                .wait = wait,
                                .path = g_strdup(path),
                                .limit = limit,
                                .expected = MIN(size, limit)};
    turnstile_enter(agent_part(agent_of(L), &reads_at_once), &reading->ticket);
    return wait_suspend(L, abandon_reading, reading, INFINITY);
}

/* Searching. A model picks the pattern, and only a process can be stopped in the middle of one. */

/* grep holds and prints a line of any length, so its memory is bounded, and its lines are cut to
 * what a path and tools.lua's LINE_BYTES need. */
enum { SEARCH_MEMORY_BYTES = 512 * MEBIBYTE, SEARCH_LINE_BYTES = PATH_MAX + 2048 };

static const struct part_type searches_at_once = {turnstile_new, turnstile_free};

static int push_search(lua_State *L, void *data)
{
    const struct child_result *result = data;
    lua_pushlstring(L, result->out->str, result->out->len);
    lua_pushlstring(L, result->err->str, result->err->len);
    lua_pushinteger(L, result->status);
    lua_pushboolean(L, result->cut);
    return 4;
}

/* grep(command, max_bytes, timeout) -> out, err, status, cut | nil, message, code. Yields. */
static int grep(lua_State *L)
{
    static const char *const environment[] = {"LC_ALL", "C.UTF-8", nullptr};
    struct child_request request = {.path = "/bin/grep",
                                    .environment = environment,
                                    .output_limit = check_bytes(L, 2),
                                    .cut_at_limit = true,
                                    .line_limit = SEARCH_LINE_BYTES,
                                    .memory_limit = SEARCH_MEMORY_BYTES};
    double timeout = check_seconds(L, 3);
    lua_settop(L, 1);
    request.arguments = to_text_list(L, "the search");
    return launch(L, &(struct launch){request, &searches_at_once, .timeout = timeout, push_search});
}

int open_tools(lua_State *L)
{
    static const luaL_Reg natives[] = {
        {"locate", locate}, {"read", read_located}, {"grep", grep}, {nullptr, nullptr}};
    return open_library(L, "library/tools.lua", natives);
}
