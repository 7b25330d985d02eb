/* caucus check: loads scripts, which has no effect, and says what they define. */
#include "cli/cli.h"
#include "cli/console.h"
#include "cli/io.h"
#include "core/text.h"
#include "voting/rehearsal.h"

struct check_options {
    char *id;
};

static const struct option options[] = {
    {"id", OPTION_TEXT, offsetof(struct check_options, id), "ID", "Load the scripts as this agent",
     .initial = REHEARSAL_AGENT},
    {},
};

static enum exit_code print_handlers(const struct agent *agent)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    text_append_printable(line, program_name(agent->program));
    const char *separator = ": ";
    for (const char *const *name = agent->handlers; *name; name++) {
        if (script_has(agent->script, *name)) {
            g_string_append_printf(line, "%s%s", separator, *name);
            separator = ", ";
        }
    }
    return cli_print(g_string_append_c(line, '\n'));
}

static enum exit_code check(struct invocation *invocation)
{
    const struct check_options *chosen = invocation->options;
    if (invocation->arguments->len == 0)
        return cli_usage_error(invocation, "give one or more scripts");
    invocation->config->fixed_scripts = true;
    invocation->console->output = stderr;
    struct caucus_error error;
    struct caucus_host *host = cli_host(invocation, nullptr, nullptr, &error);
    if (!host)
        return cli_failure(&error);

    enum exit_code worst = EXIT_DONE;
    for (unsigned i = 0; i < invocation->arguments->len; i++) {
        struct agent *agent =
            rehearsal_load(host, invocation->arguments->pdata[i], chosen->id, nullptr, &error);
        enum exit_code code = agent ? print_handlers(agent) : cli_failure(&error);
        worst = MAX(worst, code);
        if (agent)
            agent_free(agent);
    }
    caucus_free(host);
    return worst;
}

const struct command check_command = {
    .name = "check",
    .usage = "SCRIPT...",
    .summary = "Load scripts without running them, and list their handlers",
    .groups = CONFIG_SCRIPTS,
    .options = options,
    .options_size = sizeof(struct check_options),
    .run = check,
};
