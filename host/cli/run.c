/* caucus run: agents in a real deployment. It is an embedder like any other. */
#include "cli/cli.h"
#include "core/host.h"

struct run_options {
    GPtrArray *ids;
    char *fleet;
};

static const struct option options[] = {
    {"id", OPTION_LIST, offsetof(struct run_options, ids), "ID", "Run the script as this agent",
     .variable = "SUBJECT_ID"},
    {"fleet", OPTION_TEXT, offsetof(struct run_options, fleet), "FILE",
     .help = "Run the agents that this Lua file lists, in place of SCRIPT"},
    {},
};

static bool add_agents(struct caucus_host *host, const struct invocation *invocation,
                       struct caucus_error *error)
{
    const struct run_options *chosen = invocation->options;
    if (chosen->fleet)
        return caucus_add_fleet(host, chosen->fleet, error);
    for (unsigned i = 0; i < chosen->ids->len; i++) {
        struct caucus_agent agent = {chosen->ids->pdata[i],
                                     .path = invocation->arguments->pdata[0]};
        if (!caucus_add_agent(host, &agent, error))
            return false;
    }
    return true;
}

static void log_start(struct log *log, const struct invocation *invocation)
{
    const struct run_options *chosen = invocation->options;
    const char *script = chosen->fleet ? nullptr : invocation->arguments->pdata[0];
    if (chosen->fleet)
        log_write(log, CAUCUS_INFO, nullptr, "running the fleet %s", chosen->fleet);
    else if (chosen->ids->len == 1)
        log_write(log, CAUCUS_INFO, chosen->ids->pdata[0], "running %s", script);
    else
        log_write(log, CAUCUS_INFO, nullptr, "running %s as %u agents", script, chosen->ids->len);
}

/* As opposed to a SUBJECT_ID that happens to be in the environment. */
static bool has_id_flag(const GPtrArray *ids)
{
    g_autofree char *inherited = g_strdup(g_getenv("SUBJECT_ID"));
    return ids->len > 1 ||
           (ids->len == 1 && (!inherited || strcmp(ids->pdata[0], g_strstrip(inherited)) != 0));
}

static enum exit_code run(struct invocation *invocation)
{
    const struct run_options *chosen = invocation->options;
    unsigned scripts = invocation->arguments->len;
    if (chosen->fleet && (scripts > 0 || has_id_flag(chosen->ids)))
        return cli_usage_error(invocation, "a fleet file names the scripts and ids itself");
    if (!chosen->fleet && scripts != 1)
        return cli_usage_error(invocation, "give one script, or --fleet FILE for several");
    if (!chosen->fleet && chosen->ids->len == 0)
        return cli_usage_error(invocation,
                               "the agent needs an id: set SUBJECT_ID or pass --id. To try the "
                               "script with no servers, run: caucus elect %s",
                               (const char *)invocation->arguments->pdata[0]);

    if (!chosen->fleet)
        invocation->config->threads = config_threads(invocation->config, chosen->ids->len);
    struct caucus_error error;
    struct caucus_host *host = cli_host(invocation, nullptr, nullptr, &error);
    bool ready = host && add_agents(host, invocation, &error);
    if (ready) {
        log_start(host->log, invocation);
        cli_run(host);
    }
    caucus_free(host);
    return ready ? EXIT_DONE : cli_failure(&error);
}

const struct command run_command = {
    .name = "run",
    .usage = "SCRIPT [--id ID]... | --fleet FILE",
    .summary = "Run agents until stopped, reloading their scripts when saved",
    .groups = CONFIG_SCRIPTS | CONFIG_STATE | CONFIG_CLIENT | CONFIG_BUS | CONFIG_BROKER |
              CONFIG_SDK | CONFIG_AGENTS | CONFIG_NETWORK | CONFIG_STATUS,
    .options = options,
    .options_size = sizeof(struct run_options),
    .run = run,
};
