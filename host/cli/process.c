/* What only a whole program may decide: signals and resource limits. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/console.h"
#include "cli/systemd.h"
#include "core/host.h"

enum { SIGNALLED = 128 };

/* Signal handlers have no other way to their data. */
static _Atomic(struct caucus_host *) running_host;
static atomic_bool stop_requested;

static void on_signal(int number)
{
    struct caucus_host *host = running_host;
    if (number == SIGHUP) {
        if (host)
            caucus_reload(host);
    } else if (atomic_exchange(&stop_requested, true)) {
        _exit(SIGNALLED + number);
    } else if (host) {
        caucus_stop(host);
    }
}

/* Before any script loads, so that an early signal still means a clean stop. */
static void take_signals()
{
    struct sigaction handle = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &handle, nullptr);
    sigaction(SIGTERM, &handle, nullptr);
    sigaction(SIGHUP, &handle, nullptr);
    /* A write past a file size limit must fail like one to a full disk. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, nullptr);
}

/* A busy host has some hundreds of connections to each server. */
static void raise_descriptor_limit()
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 65536));
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void on_state(void *, enum caucus_state state)
{
    struct caucus_host *host = running_host;
    if (host && state == CAUCUS_STOPPING)
        log_write(host->log, CAUCUS_INFO, nullptr, "stopping; calls have %g s to finish",
                  host->config->grace);
    systemd_notify(state);
}

struct caucus_host *cli_host(struct invocation *invocation,
                             void (*event)(void *context, const struct caucus_event *event),
                             void *context, struct caucus_error *error)
{
    take_signals();
    raise_descriptor_limit();
    invocation->console->event = event;
    invocation->console->context = context;
    struct caucus_callbacks callbacks = console_callbacks(invocation->console);
    if (invocation->command->groups & CONFIG_STATUS) /* the commands that run as services */
        callbacks.state = on_state;
    return caucus_new(g_steal_pointer(&invocation->config), &callbacks, error);
}

void cli_run(struct caucus_host *host)
{
    running_host = host;
    if (stop_requested)
        caucus_stop(host);
    caucus_run(host);
    running_host = nullptr;
}
