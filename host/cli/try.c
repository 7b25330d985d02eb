/* caucus try: hands a script one invitation, and prints the ballot instead of sending it. */
#include "cli/cli.h"
#include "cli/console.h"
#include "cli/io.h"
#include "voting/ballot.h"
#include "voting/rehearsal.h"

struct try_options {
    char *id, *invite;
};

static const struct option options[] = {
    {"id", OPTION_TEXT, offsetof(struct try_options, id), "ID", "Run the script as this agent",
     .initial = REHEARSAL_AGENT},
    {"invite", OPTION_TEXT, offsetof(struct try_options, invite), "FILE",
     .help = "An invitation or a task, as JSON, in place of an election among three peers"},
    {},
};

struct trial {
    struct agent *agent;
    json_t *message;
    struct notice invitation; /* borrows from `message` */
    enum exit_code code;
};

static void on_chosen(void *context, const struct call_result *result)
{
    struct trial *trial = context;
    struct call_result outcome = *result;
    struct caucus_error why;
    g_autofree char *ballot = nullptr;
    if (!result->error && !ballot_from_result(result, trial->invitation.info, &ballot, &why))
        outcome.error = &why;
    if (outcome.error) {
        agent_log_failure(trial->agent, "choose failed, so no vote would be sent", &outcome);
    } else {
        puts(ballot ? ballot : "abstained");
        trial->code = cli_flush();
    }
    caucus_stop(trial->agent->worker->host);
}

static bool begin(struct trial *trial, struct caucus_host *host,
                  const struct invocation *invocation, struct caucus_error *error)
{
    const struct try_options *chosen = invocation->options;
    trial->agent =
        rehearsal_load(host, invocation->arguments->pdata[0], chosen->id, nullptr, error);
    if (!trial->agent)
        return false;
    trial->message = chosen->invite ? rehearsal_read_invitation(chosen->invite, error)
                                    : rehearsal_plan_invitation(nullptr, chosen->id, error);
    if (!trial->message || !notice_read(trial->message, &trial->invitation, error))
        return false;
    agent_start(trial->agent);
    return rehearsal_choose(trial->agent, &trial->invitation, on_chosen, trial, error) != nullptr;
}

static enum exit_code try_script(struct invocation *invocation)
{
    if (invocation->arguments->len != 1)
        return cli_usage_error(invocation, "give one script");
    invocation->config->fixed_scripts = true;
    invocation->console->output = stderr;

    struct caucus_error error;
    struct trial trial = {.code = EXIT_FAILED};
    struct caucus_host *host = cli_host(invocation, nullptr, nullptr, &error);
    bool begun = host && begin(&trial, host, invocation, &error);
    if (begun)
        cli_run(host);
    caucus_free(host);
    json_decref(trial.message);
    return begun ? trial.code : cli_failure(&error);
}

const struct command try_command = {
    .name = "try",
    .usage = "SCRIPT [--invite FILE] [--id ID]",
    .summary = "Show the ballot that a script would cast, with no voting service",
    .groups = CONFIG_SCRIPTS | CONFIG_NETWORK,
    .options = options,
    .options_size = sizeof(struct try_options),
    .run = try_script,
};
