/* Not uv_spawn, which copies the host's page tables, takes over SIGCHLD for the whole process, and
 * passes on any descriptor that a library has left inheritable. */
#include "net/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.h"
#include "core/text.h"

enum { READ_BYTES = 64 * 1024 };

/* The host watches the first three. The next three are the program's standard streams. */
enum descriptor { OUT, ERR, EXIT, ITS_IN, ITS_OUT, ITS_ERR, LIFELINE_A, LIFELINE_B, DESCRIPTORS };
enum { WATCHED = EXIT + 1 };

struct child {
    uv_loop_t *uv;
    child_done *done;
    void (*on_output)(void *context, size_t bytes);
    void *context;
    pid_t pid; /* 0 before it starts, and once it is reaped */
    int descriptors[DESCRIPTORS];
    uv_poll_t polls[WATCHED];
    GString *streams[2];
    size_t output_limit, line_limit;
    size_t line_length; /* so far, of the last line of stdout */
    bool cut_at_limit, cut;
    uv_work_t reaping;
    int users; /* the caller, each open poll, and `reaping` */
};

/* Ending */

static void release(struct child *child)
{
    if (--child->users > 0)
        return;
    for (int i = OUT; i <= ERR; i++)
        if (child->streams[i])
            g_string_free(child->streams[i], TRUE);
    g_free(child);
}

static void on_closed(uv_handle_t *poll)
{
    release(poll->data);
}

static void reap(uv_work_t *work)
{
    pid_t pid = OWNER(work, struct child, reaping)->pid;
    while (waitpid(pid, nullptr, 0) < 0 && errno == EINTR)
        continue;
}

static void on_reaped(uv_work_t *work, int)
{
    release(OWNER(work, struct child, reaping));
}

static void close_descriptors(struct child *child, int first, int last)
{
    for (int i = first; i <= last; i++) {
        if (child->descriptors[i] >= 0)
            close(child->descriptors[i]);
        child->descriptors[i] = -1;
    }
}

void child_cancel(struct child *child)
{
    if (!child)
        return;
    if (child->pid) {
        kill(-child->pid, SIGKILL);
        child->users++;
        uv_queue_work(child->uv, &child->reaping, reap, on_reaped); /* dying can take long */
    }
    for (int i = 0; i < WATCHED; i++)
        if (child->polls[i].data)
            uv_close((uv_handle_t *)&child->polls[i], on_closed);
    close_descriptors(child, 0, DESCRIPTORS - 1);
    release(child);
}

void child_result_free(void *result)
{
    struct child_result *self = result;
    g_string_free(self->out, TRUE);
    g_string_free(self->err, TRUE);
    g_free(self);
}

static void finish(struct child *child, struct child_result *result,
                   const struct caucus_error *error)
{
    child->done(child->context, result, error);
    child_cancel(child);
}

/* Running */

/* Drops from `block` what lies past the limit of its line. Returns how many bytes are left. */
static size_t cut_lines(struct child *child, char *block, size_t count)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        child->line_length = block[i] == '\n' ? 0 : child->line_length + 1;
        if (child->line_length <= child->line_limit)
            block[left++] = block[i];
    }
    return left;
}

/* Returns how many bytes the pipe gave, or -1 if they are too many. */
static ssize_t read_block(struct child *child, int stream, struct caucus_error *error)
{
    GString *text = child->streams[stream];
    char block[READ_BYTES];
    ssize_t count = read(child->descriptors[stream], block, sizeof block);
    if (count == 0)
        uv_poll_stop(&child->polls[stream]);
    if (count <= 0)
        return 0;
    size_t wanted =
        stream == OUT && child->line_limit ? cut_lines(child, block, (size_t)count) : (size_t)count;
    size_t kept = MIN(wanted, child->output_limit - text->len);
    child->cut |= kept < wanted;
    if (child->cut && !child->cut_at_limit) {
        fail(error, CAUCUS_TOO_LARGE, "the program wrote more than %zu bytes to %s",
             child->output_limit, stream == OUT ? "stdout" : "stderr");
        return -1;
    }
    g_string_append_len(text, block, (gssize)kept);
    if (child->on_output)
        child->on_output(child->context, kept);
    if (child->cut && child->pid)
        kill(-child->pid, SIGKILL);
    return count;
}

static bool drain(struct child *child, int stream, struct caucus_error *error)
{
    ssize_t count;
    while ((count = read_block(child, stream, error)) > 0)
        continue;
    return count == 0;
}

/* The group is killed first: until its leader is reaped, its number cannot be another's. */
static struct child_result *collect(struct child *child, struct caucus_error *error)
{
    pid_t pid = child->pid;
    child->pid = 0;
    kill(-pid, SIGKILL);
    int status;
    if (waitpid(pid, &status, 0) < 0) {
        fail(error, CAUCUS_FAILED, "the program's exit status is lost: %s", g_strerror(errno));
        return nullptr;
    }
    if (!drain(child, OUT, error) || !drain(child, ERR, error))
        return nullptr;
    struct child_result *result = g_new(struct child_result, 1);
    *result = (struct child_result){.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                                    .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                                    .cut = child->cut,
                                    .out = g_steal_pointer(&child->streams[OUT]),
                                    .err = g_steal_pointer(&child->streams[ERR])};
    return result;
}

static void on_readable(uv_poll_t *poll, int, int)
{
    struct child *child = poll->data;
    int which = (int)(poll - child->polls);
    struct caucus_error error;
    if (which == EXIT) {
        struct child_result *result = collect(child, &error);
        finish(child, result, result ? nullptr : &error);
    } else if (read_block(child, which, &error) < 0) { /* one, so that the loop goes on */
        finish(child, nullptr, &error);
    }
}

/* Starting. These fail with errno set. */

static bool open_pipe(struct child *child, int reader, int writer)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    child->descriptors[reader] = ends[0];
    child->descriptors[writer] = ends[1];
    return true;
}

/* A file in memory, which unlike a pipe needs no feeding. */
static bool open_input(struct child *child, const struct child_request *request)
{
    int file = child->descriptors[ITS_IN] = memfd_create("stdin", MFD_CLOEXEC);
    ssize_t count = 0;
    for (size_t done = 0; count >= 0 && done < request->input_length; done += (size_t)count)
        count = pwrite(file, request->input + done, request->input_length - done, (off_t)done);
    return file >= 0 && count >= 0;
}

/* Not g_environ_setenv, which searches the whole list each time. */
static char **make_environment(const struct child_request *request)
{
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_autoptr(GHashTable) given = text_table_new();
    for (const char *const *pair = request->environment; pair && *pair; pair += 2) {
        g_autofree char *line = g_strconcat(pair[0], "=", pair[1], nullptr);
        if (g_hash_table_add(given, (char *)pair[0]))
            g_strv_builder_add(lines, line);
    }
    for (char **line = request->inherited; line && *line; line++) {
        g_autofree char *name = g_strndup(*line, strcspn(*line, "="));
        if (!g_hash_table_contains(given, name))
            g_strv_builder_add(lines, *line);
    }
    return g_strv_builder_end(lines);
}

static bool spawn(struct child *child, const struct child_request *request)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++)
        posix_spawn_file_actions_adddup2(&actions, child->descriptors[ITS_IN + i], i);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (request->folder)
        posix_spawn_file_actions_addchdir_np(&actions, request->folder);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    char **environment = make_environment(request);
    int failure = posix_spawn(&child->pid, request->path, &actions, &attributes,
                              (char *const *)request->arguments, environment);
    g_strfreev(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close_descriptors(child, ITS_IN, ITS_ERR);
    errno = failure;
    return failure == 0;
}

/* Only the host holds the two ends of the lifeline. However it dies, the kernel closes one first,
 * and signals the owner of the other: with SIGKILL, and the owner is the program's group. */
static bool tie(const struct child *child, int end)
{
    int descriptor = child->descriptors[end];
    return fcntl(descriptor, F_SETOWN, -child->pid) == 0 &&
           fcntl(descriptor, F_SETSIG, SIGKILL) == 0 && fcntl(descriptor, F_SETFL, O_ASYNC) == 0;
}

/* posix_spawn has no way to set it beforehand. */
static bool confine(const struct child *child, size_t bytes)
{
    struct rlimit inherited;
    if (!bytes || (getrlimit(RLIMIT_AS, &inherited) == 0 && inherited.rlim_cur <= bytes))
        return true;
    return prlimit(child->pid, RLIMIT_AS, &(struct rlimit){bytes, bytes}, nullptr) == 0;
}

static bool watch(struct child *child)
{
    child->descriptors[EXIT] = (int)syscall(SYS_pidfd_open, child->pid, 0);
    if (child->descriptors[EXIT] < 0)
        return false;
    for (int i = 0; i < WATCHED; i++) {
        errno = -uv_poll_init(child->uv, &child->polls[i], child->descriptors[i]);
        if (errno)
            return false;
        child->polls[i].data = child;
        child->users++;
        uv_poll_start(&child->polls[i], UV_READABLE, on_readable);
    }
    return true;
}

struct child *child_start(struct loop *loop, const struct child_request *request, child_done *done,
                          void *context, struct caucus_error *error)
{
    if (request->folder && !g_file_test(request->folder, G_FILE_TEST_IS_DIR)) {
        fail(error, CAUCUS_NOT_FOUND, "there is no folder %s", request->folder);
        return nullptr;
    }
    struct child *child = g_new(struct child, 1);
    *child = (struct child){.uv = loop_uv(loop),
                            .done = done,
                            .on_output = request->on_output,
                            .context = context,
                            .streams = {g_string_new(nullptr), g_string_new(nullptr)},
                            .output_limit = request->output_limit,
                            .line_limit = request->line_limit,
                            .cut_at_limit = request->cut_at_limit,
                            .users = 1};
    for (int i = 0; i < DESCRIPTORS; i++)
        child->descriptors[i] = -1;
    if (open_input(child, request) && open_pipe(child, OUT, ITS_OUT) &&
        open_pipe(child, ERR, ITS_ERR) && open_pipe(child, LIFELINE_A, LIFELINE_B) &&
        spawn(child, request) && confine(child, request->memory_limit) && tie(child, LIFELINE_A) &&
        tie(child, LIFELINE_B) && watch(child))
        return child;
    fail(error, CAUCUS_FAILED, "cannot run %s: %s", request->path, g_strerror(errno));
    child_cancel(child);
    return nullptr;
}
