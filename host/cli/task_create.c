/* caucus task create: from a file, or from flags. */
#include "cli/io.h"
#include "cli/remote.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "voting/documents.h"

struct create_options {
    GPtrArray *peers, *choices;
    char *id, *title, *rule, *tie_breaker, *key;
    unsigned seats, quorum;
    double deadline, timeout;
    bool json;
};

#define FIELD(name) offsetof(struct create_options, name)

static const struct option options[] = {
    {"peer", OPTION_LIST, FIELD(peers), "ID", .help = "A voter, in place of FILE"},
    {"option", OPTION_LIST, FIELD(choices), "ID", .help = "An option, in place of the peers"},
    {"id", OPTION_TEXT, FIELD(id), "ID", "The creator (the first peer)", .variable = "SUBJECT_ID"},
    {"title", OPTION_TEXT, FIELD(title), "TEXT", .help = "What the election is about"},
    {"rule", OPTION_TEXT, FIELD(rule), "NAME", .help = "The hook that counts (plurality-count)"},
    {"tie-breaker", OPTION_TEXT, FIELD(tie_breaker), "NAME",
     .help = "The hook that settles a tie (earliest-vote-wins)"},
    {"seats", OPTION_COUNT, FIELD(seats), "N", .help = "Winners wanted (1)"},
    {"deadline", OPTION_PERIOD, FIELD(deadline), "SECONDS",
     .help = "Count whatever votes there are after this long"},
    {"quorum", OPTION_COUNT, FIELD(quorum), "N",
     .help = "Votes needed for a result; with no deadline, count as soon as they are in"},
    {"idempotency-key", OPTION_TEXT, FIELD(key), "KEY",
     .help = "Makes repeats safe, with a service that honours it"},
    {"json", OPTION_SWITCH, FIELD(json), .help = "Print JSON"},
    {"timeout", OPTION_PERIOD, FIELD(timeout), "SECONDS", "How long to keep trying",
     .initial = REMOTE_SECONDS},
    {},
};

static json_t *id_list(const GPtrArray *ids)
{
    json_t *list = ids->len ? json_array() : nullptr;
    for (unsigned i = 0; i < ids->len; i++)
        json_array_append_new(list, json_lossy_string(ids->pdata[i]));
    return list;
}

static json_t *text_or_none(const char *text)
{
    return text ? json_lossy_string(text) : nullptr;
}

/* For task_for_peers. It has only what the flags gave. */
static json_t *plan_of(const struct create_options *chosen)
{
    return json_pack("{s:o*, s:o*, s:o*, s:o*, s:o*, s:o*, s:o*, s:o*}", "peers",
                     id_list(chosen->peers), "options", id_list(chosen->choices), "title",
                     text_or_none(chosen->title), "rule", text_or_none(chosen->rule), "tie_breaker",
                     text_or_none(chosen->tie_breaker), "seats",
                     chosen->seats ? json_integer(chosen->seats) : nullptr, "quorum",
                     chosen->quorum ? json_integer(chosen->quorum) : nullptr, "deadline",
                     chosen->deadline > 0 ? json_real(chosen->deadline) : nullptr);
}

static json_t *payload_of(const struct invocation *invocation, struct caucus_error *error)
{
    const struct create_options *chosen = invocation->options;
    json_auto_t *plan = plan_of(chosen);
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
