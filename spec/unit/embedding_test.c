/* The promises of caucus.h, through caucus.h alone. The sanitizers check for leaks and races. */
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <glib.h>
#include <glib/gstdio.h>
#include <uv.h>

#include "caucus.h"

/* Everything that a host says, as lines, and the calls that it leaves unanswered. */
struct witness {
    struct caucus_host *host;
    pthread_mutex_t lock;
    pthread_cond_t news;
    GString *heard;
    GQueue calls;
};

G_GNUC_PRINTF(2, 3) static void hear(struct witness *witness, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&witness->lock);
    g_string_append_vprintf(witness->heard, format, arguments);
    pthread_cond_broadcast(&witness->news);
    pthread_mutex_unlock(&witness->lock);
    va_end(arguments);
}

/* Waits to hear `text`, and forgets it, so that it can be awaited again. */
static void await(struct witness *witness, const char *text)
{
    struct timespec deadline = {.tv_sec = time(nullptr) + 60};
    pthread_mutex_lock(&witness->lock);
    while (g_string_replace(witness->heard, text, "", 1) == 0)
        if (pthread_cond_timedwait(&witness->news, &witness->lock, &deadline) != 0)
            g_error("never heard '%s' in:\n%s", text, witness->heard->str);
    pthread_mutex_unlock(&witness->lock);
}

static void on_log(void *witness, const struct caucus_log_record *record)
{
    hear(witness, "log %s\n", record->message);
}

static void on_output(void *witness, const char *agent, const char *text, size_t length)
{
    hear(witness, "%s: %.*s", agent, (int)length, text);
}

static void on_event(void *witness, const struct caucus_event *event)
{
    if (event->type == CAUCUS_EVENT_STARTED)
        hear(witness, "%s started (%s)\n", event->agent, event->status);
    else if (event->type == CAUCUS_EVENT_STOPPED)
        hear(witness, "%s stopped\n", event->agent);
    else if (event->type == CAUCUS_EVENT_REJECTED)
        hear(witness, "%s rejected (%s)\n", event->agent, event->message);
}

static void on_state(void *witness, enum caucus_state state)
{
    hear(witness, "host %s\n", (const char *[]){"running", "reloading", "stopping"}[state]);
}

/* The module */

static void echo(void *, struct caucus_call *call, const char *, const char *arguments)
{
    caucus_return(call, arguments);
}

static void hold(void *context, struct caucus_call *call, const char *agent, const char *arguments)
{
    struct witness *witness = context;
    pthread_mutex_lock(&witness->lock);
    g_queue_push_tail(&witness->calls, call);
    pthread_mutex_unlock(&witness->lock);
    hear(witness, "holding %s of %s\n", arguments, agent);
}

static struct caucus_call *held(struct witness *witness)
{
    await(witness, "holding");
    pthread_mutex_lock(&witness->lock);
    struct caucus_call *call = g_queue_pop_head(&witness->calls);
    pthread_mutex_unlock(&witness->lock);
    return call;
}

static const struct caucus_function functions[] = {
    {"echo", echo, 0}, {"hold", hold, 0}, {"hold_briefly", hold, 0.01}, {}};

/* With one more setting, if `name` is given. */
static void open_host_with(struct witness *witness, const char *threads, const char *name,
                           const char *value)
{
    *witness = (struct witness){.heard = g_string_new(nullptr)};
    pthread_mutex_init(&witness->lock, nullptr);
    pthread_cond_init(&witness->news, nullptr);
    struct caucus_config *config = caucus_config_new();
    if (g_strcmp0(name, "state-dir") != 0)
        g_assert_true(caucus_config_set(config, "throwaway-state", "true", nullptr));
    if (name)
        g_assert_true(caucus_config_set(config, name, value, nullptr));
    g_assert_true(caucus_config_set(config, "grace", "0.05", nullptr));
    g_assert_true(caucus_config_set(config, "threads", threads, nullptr));
    g_assert_true(caucus_config_set(config, "status", "127.0.0.1:0", nullptr));
    struct caucus_callbacks callbacks = {on_log, on_output, on_event, on_state, witness};
    witness->host = caucus_new(config, &callbacks, nullptr);
    await(witness, "log status page at http://127.0.0.1:");
    g_assert_true(caucus_add_module(witness->host, "app", functions, witness, nullptr));
}

static void open_host(struct witness *witness, const void *threads)
{
    open_host_with(witness, threads, nullptr, nullptr);
}

static void close_host(struct witness *witness, const void *)
{
    caucus_free(witness->host);
    g_assert_cmpuint(witness->calls.length, ==, 0);
    g_string_free(witness->heard, TRUE);
}

/* An agent whose on_start is `body`. */
static void add(struct witness *witness, const char *id, const char *body)
{
    g_autofree char *source =
        g_strdup_printf("local app, caucus, json = require 'app', require 'caucus', require "
                        "'caucus.json' function on_start(reason) %s end",
                        body);
    struct caucus_error error = {};
    caucus_add_agent(witness->host, &(struct caucus_agent){id, .source = source}, &error);
    g_assert_cmpstr(error.message, ==, "");
}

#define TEST(name) static void name(struct witness *witness, [[maybe_unused]] const void *threads)

TEST(values_cross_unchanged)
{
    add(witness, "a", "print(json.encode(app.echo(1, nil, 0.1, 'é', {k = json.array()}, nil)))");
    add(witness, "b", "print(json.encode(app.echo()), (pcall(app.echo, print)))");
    caucus_start(witness->host);
    await(witness, "a: [1,null,0.1,\"é\",{\"k\":[]},null]\n");
    await(witness, "b: []\tfalse\n");
}

TEST(an_event_holds_no_secret)
{
    g_autofree char *folder = g_dir_make_tmp(nullptr, nullptr);
    g_autofree char *path = g_build_filename(folder, "agent.lua", nullptr);
    g_assert_true(g_file_set_contents(path, "function on_start() end", -1, nullptr));
    struct caucus_agent spaced = {"a", path, .token = "two words"};
    g_assert_false(caucus_add_agent(witness->host, &spaced, nullptr));
    struct caucus_agent agent = {"a", path, .token = "s3cret-token"};
    g_assert_true(caucus_add_agent(witness->host, &agent, nullptr));
    caucus_start(witness->host);
    await(witness, "host running");
    g_assert_true(g_file_set_contents(path, "error('bad s3cret-token', 0)", -1, nullptr));
    await(witness, "bad ***)\n");
    g_assert_cmpint(g_remove(path) | g_remove(folder), ==, 0);
}

TEST(answers_come_from_another_thread)
{
    add(witness, "a", "while true do print('got', app.hold()) end");
    caucus_start(witness->host);
    caucus_return(held(witness), "9007199254740993");
    await(witness, "a: got\t9007199254740993\n");
    caucus_return(held(witness), nullptr);
    await(witness, "a: got\n");
    caucus_fail(held(witness), CAUCUS_REFUSED, "100% no");
    await(witness, "a: got\tnil\t100% no\trefused\n");
    caucus_return(held(witness), "{oops");
    await(witness, "\tbad_reply\n");

    struct caucus_call *last = held(witness);
    caucus_free(g_steal_pointer(&witness->host));
    caucus_return(last, "\"after the host has gone\"");
}

TEST(a_late_answer_does_not_reach_a_later_wait)
{
    add(witness, "a", "print(select(3, app.hold_briefly())) print('got', app.hold())");
    caucus_start(witness->host);
    await(witness, "a: timeout\n");
    struct caucus_call *late = held(witness), *timely = held(witness);
    caucus_return(late, "1");
    caucus_return(timely, "2");
    await(witness, "a: got\t2\n");
}

TEST(an_answer_outlives_a_reload_and_a_removal)
{
    add(witness, "a", "print(reason, app.hold())");
    caucus_start(witness->host);
    await(witness, "host running");
    struct caucus_call *before = held(witness);
    caucus_reload(witness->host);
    await(witness, "host reloading");
    await(witness, "host running");
    struct caucus_call *after = held(witness);
    caucus_return(before, "1");
    g_assert_true(caucus_remove_agent(witness->host, "a", nullptr));
    await(witness, "a stopped");
    caucus_fail(after, CAUCUS_FAILED, "too late");
    caucus_free(g_steal_pointer(&witness->host));
    g_assert_null(strstr(witness->heard->str, "a: "));
}

static void *answer_all(void *calls)
{
    for (struct caucus_call *call; (call = g_queue_pop_head(calls));)
        caucus_return(call, "[1, 2, 3]");
    return nullptr;
}

TEST(answers_may_race_with_the_end)
{
    enum { AGENTS = 200 };
    GQueue calls = G_QUEUE_INIT;
    caucus_start(witness->host);
    for (int i = 0; i < AGENTS; i++) {
        g_autofree char *id = g_strdup_printf("agent-%d", i);
        add(witness, id, i % 2 ? "app.hold()" : "app.hold_briefly()");
        g_queue_push_tail(&calls, held(witness));
    }
    pthread_t answerer;
    pthread_create(&answerer, nullptr, answer_all, &calls);
    caucus_free(g_steal_pointer(&witness->host));
    pthread_join(answerer, nullptr);
    g_assert_cmpuint(g_string_replace(witness->heard, " stopped\n", "", 0), ==, AGENTS);
}

TEST(agents_come_and_go_while_it_runs)
{
    struct caucus_error error;
    caucus_start(witness->host);
    for (int round = 0; round < 20; round++) {
        add(witness, "a", "print 'here'");
        await(witness, "a: here");
        struct caucus_agent twin = {"a", .source = "function on_start() end"};
        g_assert_false(caucus_add_agent(witness->host, &twin, &error));
        g_assert_cmpint(error.code, ==, CAUCUS_DUPLICATE);
        g_assert_true(caucus_remove_agent(witness->host, "a", nullptr));
        await(witness, "a stopped");
    }
    g_assert_false(caucus_remove_agent(witness->host, "a", &error));
    g_assert_cmpint(error.code, ==, CAUCUS_NOT_FOUND);
}

TEST(two_hosts_share_nothing)
{
    struct witness other;
    open_host(&other, threads);
    const char *body = "caucus.store.set('k', app.hold()) app.hold() print(caucus.store.get 'k')";
    add(witness, "a", body);
    add(&other, "a", body);
    caucus_start(witness->host);
    caucus_start(other.host);
    caucus_return(held(witness), "\"mine\"");
    struct caucus_call *stored = held(witness);
    caucus_return(held(&other), "\"theirs\"");
    caucus_return(held(&other), nullptr);
    await(&other, "a: theirs");
    close_host(&other, nullptr);
    caucus_return(stored, nullptr);
    await(witness, "a: mine");
}

TEST(mistakes_are_named)
{
    struct caucus_error error;
    for (const char *const *name = (const char *[]){"app", "voting", "string", nullptr}; *name;
         name++) {
        g_assert_false(caucus_add_module(witness->host, *name, functions, nullptr, &error));
        g_assert_cmpint(error.code, ==, CAUCUS_DUPLICATE);
    }
    struct caucus_agent eager = {"a", "eager.lua", .source = "\nrequire('app').echo()"};
    g_assert_false(caucus_add_agent(witness->host, &eager, &error));
    g_assert_nonnull(strstr(error.message, "eager.lua:2:"));
    caucus_start(witness->host);
    g_assert_false(caucus_add_module(witness->host, "late", functions, nullptr, &error));
    g_assert_nonnull(strstr(error.message, "before the host runs"));
}

TEST(a_host_that_never_ran_can_be_freed)
{
    add(witness, "a", "print 'ran'");
    caucus_reload(witness->host);
    caucus_free(g_steal_pointer(&witness->host));
    g_assert_null(strstr(witness->heard->str, "ran"));
}

TEST(a_stop_may_come_before_the_run)
{
    add(witness, "a", "");
    caucus_stop(witness->host);
    caucus_run(witness->host);
    await(witness, "host stopping");
    await(witness, "a stopped");
}

TEST(an_empty_host_finishes_a_reload)
{
    caucus_start(witness->host);
    await(witness, "host running");
    caucus_reload(witness->host);
    await(witness, "host reloading\nhost running");
}

TEST(signals_are_left_alone)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1};
    struct sigaction before[G_N_ELEMENTS(signals)], after;
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], nullptr, &before[i]);
    add(witness, "a", "print 'here'");
    caucus_start(witness->host);
    await(witness, "a: here");
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        sigaction(signals[i], nullptr, &after);
        g_assert_true(after.sa_handler == before[i].sa_handler);
        g_assert_true(after.sa_handler == SIG_DFL || after.sa_handler == SIG_IGN);
    }
}

static void on_broken_pipe(int)
{
}

static void nats_leaves_sigpipe_alone()
{
    int refusing = socket(AF_INET, SOCK_STREAM, 0);
    g_assert_cmpint(refusing, >=, 0);
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    g_assert_no_errno(bind(refusing, (struct sockaddr *)&address, size));
    g_assert_no_errno(getsockname(refusing, (struct sockaddr *)&address, &size));
    g_autofree char *url = g_strdup_printf("nats://127.0.0.1:%d", ntohs(address.sin_port));

    sighandler_t before = signal(SIGPIPE, on_broken_pipe);
    struct witness witness;
    open_host_with(&witness, "1", "nats-url", url);
    add(&witness, "a", "end function on_event()");
    caucus_start(witness.host);
    await(&witness, url);
    close_host(&witness, nullptr);
    g_assert_true(signal(SIGPIPE, before) == on_broken_pipe);
    close(refusing);
}

static struct witness *_Atomic disk_witness;

/* Takes the place of the C library's, for the whole program. */
int fdatasync(int fildes)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fildes);
    g_autofree char *path = g_file_read_link(link, nullptr);
    struct witness *witness = disk_witness;
    if (witness && g_str_has_suffix(path, "journal.db-wal"))
        hear(witness, "log synced\n");
    return (int)syscall(SYS_fdatasync, fildes);
}

static void occupy(uv_work_t *work)
{
    uv_sem_wait(work->data);
}

/* Even while long jobs fill libuv's pool. */
static void a_store_returns_once_it_is_on_the_disk()
{
    uv_sem_t release;
    uv_sem_init(&release, 0);
    uv_work_t jobs[4];
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++) {
        jobs[i].data = &release;
        uv_queue_work(uv_default_loop(), &jobs[i], occupy, nullptr);
    }

    g_autofree char *folder = g_dir_make_tmp(nullptr, nullptr);
    struct witness witness;
    open_host_with(&witness, "1", "state-dir", folder);
    add(&witness, "a", "app.hold() caucus.store.set('k', 1) print 'stored'");
    caucus_start(witness.host);
    struct caucus_call *call = held(&witness);
    disk_witness = &witness;
    caucus_return(call, nullptr);
    await(&witness, "a: stored");
    disk_witness = nullptr;
    pthread_mutex_lock(&witness.lock);
    g_assert_nonnull(strstr(witness.heard->str, "log synced"));
    pthread_mutex_unlock(&witness.lock);

    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++)
        uv_sem_post(&release);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    uv_loop_close(uv_default_loop());
    uv_sem_destroy(&release);
    close_host(&witness, nullptr);

    g_autoptr(GDir) files = g_dir_open(folder, 0, nullptr);
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, nullptr);
        g_remove(path);
    }
    g_assert_no_errno(g_rmdir(folder));
}

static void nothing_is_printed()
{
    if (!g_test_subprocess()) {
        g_test_trap_subprocess(nullptr, 0, 0);
        g_test_trap_assert_passed();
        g_test_trap_assert_stdout("");
        g_test_trap_assert_stderr("");
        return;
    }
    struct caucus_config *config = caucus_config_new();
    caucus_config_set(config, "throwaway-state", "true", nullptr);
    struct caucus_host *host = caucus_new(config, nullptr, nullptr);
    struct caucus_agent noisy = {
        "a",
        .source = "function on_stop() print 'x' require('caucus').log.error 'y' error 'z' end"};
    g_assert_true(caucus_add_agent(host, &noisy, nullptr));
    caucus_start(host);
    caucus_free(host);
}

#define ADD(name)                                                                                  \
    g_test_add("/one-loop/" #name, struct witness, "1", open_host, name, close_host);              \
    g_test_add("/three-loops/" #name, struct witness, "3", open_host, name, close_host)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    ADD(values_cross_unchanged);
    ADD(an_event_holds_no_secret);
    ADD(answers_come_from_another_thread);
    ADD(a_late_answer_does_not_reach_a_later_wait);
    ADD(an_answer_outlives_a_reload_and_a_removal);
    ADD(answers_may_race_with_the_end);
    ADD(agents_come_and_go_while_it_runs);
    ADD(two_hosts_share_nothing);
    ADD(mistakes_are_named);
    ADD(a_host_that_never_ran_can_be_freed);
    ADD(a_stop_may_come_before_the_run);
    ADD(an_empty_host_finishes_a_reload);
    ADD(signals_are_left_alone);
    g_test_add_func("/nats_leaves_sigpipe_alone", nats_leaves_sigpipe_alone);
    g_test_add_func("/a_store_returns_once_it_is_on_the_disk",
                    a_store_returns_once_it_is_on_the_disk);
    g_test_add_func("/nothing_is_printed", nothing_is_printed);
    return g_test_run();
}
