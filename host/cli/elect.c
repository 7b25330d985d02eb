/* caucus elect: a whole election in this process. With --watch, each one has a fresh host, so that
 * nothing which one left pending turns up in the next. */
#include <stdio.h>

#include "cli/console.h"
#include "cli/elect_round.h"
#include "core/agent.h"
#include "core/host.h"

constexpr double WATCH_SECONDS = 0.05;

#define FIELD(name) offsetof(struct elect_options, name)

static const struct option options[] = {
    {"id", OPTION_LIST, FIELD(ids), "ID", .help = "A peer's id"},
    {"peers", OPTION_COUNT, FIELD(peers), "N", .help = "Peers that run one script (3)"},
    ELECTION_OPTIONS,
    {"rules", OPTION_TEXT, FIELD(rules), "DIR", .help = "Lua hooks, beside the stock ones"},
    {"task", OPTION_TEXT, FIELD(task), "FILE",
     .help = "Hold this task now, with its voters as the peers"},
    {"watch", OPTION_SWITCH, FIELD(watch), nullptr, .help = "Hold the election again at each save"},
    {"json", OPTION_SWITCH, FIELD(json), nullptr,
     .help = "Print only the report on stdout, and what scripts print on stderr"},
    {},
};

struct sitting {
    const struct elect_options *chosen;
    struct caucus_host *host;
    struct round *round;
    enum exit_code code;
    GPtrArray *files; /* of struct program: what --watch follows, with the modules required */
    unsigned revisions;
    struct timer look;
    bool saved;
};

/* Watching */

static unsigned sum_of_revisions(const GPtrArray *files)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < files->len; i++)
        sum += program_revision(files->pdata[i]);
    return sum;
}

static void look(struct timer *timer)
{
    struct sitting *sitting = OWNER(timer, struct sitting, look);
    sitting->saved = sum_of_revisions(sitting->files) != sitting->revisions;
    if (sitting->saved)
        caucus_stop(sitting->host);
    else
        timer_start(host_first_worker(sitting->host)->loop, timer, WATCH_SECONDS);
}

static void follow(struct sitting *sitting, const char *path)
{
    g_ptr_array_add(sitting->files, program_open(sitting->host->programs, path, nullptr));
}

static void watch(struct sitting *sitting, const GPtrArray *scripts)
{
    const struct elect_options *chosen = sitting->chosen;
    for (unsigned i = 0; i < scripts->len; i++)
        follow(sitting, scripts->pdata[i]);
    if (chosen->task)
        follow(sitting, chosen->task);
    g_autoptr(GDir) rules = chosen->rules ? g_dir_open(chosen->rules, 0, nullptr) : nullptr;
    for (const char *name; rules && (name = g_dir_read_name(rules));) {
        g_autofree char *path = g_build_filename(chosen->rules, name, nullptr);
        if (g_str_has_suffix(name, ".lua"))
            follow(sitting, path);
    }
    sitting->revisions = sum_of_revisions(sitting->files);
    look(&sitting->look);
}

/* Sitting */

static void on_over(void *context, enum exit_code code)
{
    struct sitting *sitting = context;
    sitting->code = code;
    if (!sitting->chosen->watch) {
        caucus_stop(sitting->host);
        return;
    }
    LIST_EACH(link, &host_first_worker(sitting->host)->agents)
        if (!((struct agent *)link->data)->bare)
            agent_stop(link->data);
    fputs("\nWaiting for a save; Ctrl-C ends.\n\n", stderr);
}

static void run_host(struct sitting *sitting, const struct invocation *invocation)
{
    if (sitting->chosen->watch)
        watch(sitting, invocation->arguments);
    struct caucus_error error;
    bool begun = round_begin(sitting->round, sitting->host, &error);
    if (!begun)
        on_over(sitting, cli_failure(&error));
    if (begun || sitting->chosen->watch)
        cli_run(sitting->host);
    timer_stop(host_first_worker(sitting->host)->loop, &sitting->look);
}

/* Sets `*saved` if it ended because a file that it watched was saved. */
static enum exit_code sit(struct invocation *invocation, bool *saved)
{
    struct sitting sitting = {
        .chosen = invocation->options,
        .code = EXIT_FAILED,
        .files = g_ptr_array_new_with_free_func((GDestroyNotify)program_unref),
        .look.fire = look,
    };
    sitting.round = round_new(invocation, on_over, &sitting);
    if (sitting.chosen->json)
        invocation->console->output = stderr;
    struct caucus_error error;
    sitting.host = cli_host(invocation, round_observe, sitting.round, &error);
    if (sitting.host)
        run_host(&sitting, invocation);
    else
        sitting.code = cli_failure(&error);

    g_ptr_array_unref(sitting.files);
    round_close(sitting.round);
    caucus_free(sitting.host);
    round_free(sitting.round);
    *saved = sitting.saved;
    return sitting.host && sitting.chosen->watch ? EXIT_DONE : sitting.code;
}

static enum exit_code elect(struct invocation *invocation)
{
    if (invocation->arguments->len == 0)
        return cli_usage_error(invocation, "give a script, or one for each peer");
    bool saved;
    enum exit_code code = sit(invocation, &saved);
    while (saved) { /* a host keeps its settings, so the next needs its own */
        struct invocation again;
        invocation_parse(&again, invocation->command, invocation->words);
        code = sit(&again, &saved);
        invocation_clear(&again);
    }
    return code;
}

const struct command elect_command = {
    .name = "elect",
    .usage = "SCRIPT... [--id ID]... [--peers N] [--rule NAME] [--task FILE]",
    .summary = "Hold an election on this machine, with no servers",
    .groups = CONFIG_SCRIPTS | CONFIG_TLS,
    .quiet = true,
    .options = options,
    .options_size = sizeof(struct elect_options),
    .run = elect,
};
