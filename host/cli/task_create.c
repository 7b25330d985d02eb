/* caucus task create: from a file, or from flags. */
#include "cli/election_flags.h"
#include "cli/io.h"
#include "cli/remote.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "voting/documents.h"

struct create_options {
    GPtrArray *peers;
    char *id, *key;
    struct election_flags election;
    double timeout;
    bool json;
};

#define FIELD(name) offsetof(struct create_options, name)

static const struct option options[] = {
    {"peer", OPTION_LIST, FIELD(peers), "ID", .help = "A voter, in place of FILE"},
    {"id", OPTION_TEXT, FIELD(id), "ID", "The creator (the first peer)", .variable = "SUBJECT_ID"},
    ELECTION_OPTIONS,
    {"idempotency-key", OPTION_TEXT, FIELD(key), "KEY",
     .help = "Makes repeats safe, with a service that honours it"},
    {"json", OPTION_SWITCH, FIELD(json), .help = "Print JSON"},
    {"timeout", OPTION_PERIOD, FIELD(timeout), "SECONDS", "How long to keep trying",
     .initial = REMOTE_SECONDS},
    {},
};

static json_t *payload_of(const struct invocation *invocation, struct caucus_error *error)
{
    const struct create_options *chosen = invocation->options;
    json_auto_t *plan = election_flags_plan(&chosen->election, chosen->peers);
    if (invocation->arguments->len == 1 && json_object_size(plan) == 0)
        return cli_read_json(invocation->arguments->pdata[0], error);
    if (invocation->arguments->len > 0 || chosen->peers->len == 0)
        fail(error, CAUCUS_INVALID,
             "describe the task in one file, or with --peer and other flags, but not both");
    else if (chosen->id && !text_is_id(chosen->id))
        fail(error, CAUCUS_INVALID, "--id is not an id");
    else
        return task_for_peers(plan, chosen->id ? chosen->id : chosen->peers->pdata[0], error);
    return nullptr;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct create_options *chosen = invocation->options;
    struct caucus_error error;
    json_auto_t *payload = payload_of(invocation, &error);
    if (!payload)
        return cli_failure(&error);
    g_autofree char *body = json_to_text(payload);
    struct question question = {ROUTE_CREATE, .body = body, .idempotency_key = chosen->key};
    json_auto_t *id = remote_ask(invocation, &question, chosen->timeout, &error);
    if (!id)
        return cli_failure(&error);

    json_auto_t *answer = json_pack("{s:O}", "social_task_id", id);
    g_autoptr(GString) line = g_string_new(nullptr);
    text_append_printable(line, json_string_value(id));
    return chosen->json ? cli_print_json(answer) : cli_print(g_string_append_c(line, '\n'));
}

const struct command task_create_command = {
    .name = "task create",
    .usage = "FILE | --peer ID... [--option ID]... [--rule NAME]",
    .summary = "Create a task on a voting service, and print its id",
    .groups = CONFIG_CLIENT | CONFIG_NETWORK,
    .options = options,
    .options_size = sizeof(struct create_options),
    .run = run,
};
