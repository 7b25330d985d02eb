/* caucus agents: lists the agents that take prompts on NATS. */
#include <stdio.h>

#include "cli/caller.h"
#include "cli/io.h"
#include "core/json.h"

enum { LONGEST_DESCRIPTION = 500 };

struct agents_options {
    bool json;
};

static const struct option options[] = {
    {"json", OPTION_SWITCH, offsetof(struct agents_options, json), .help = "Print a JSON array"},
    {},
};

static void append_description(GString *out, const char *description)
{
    g_autoptr(GString) blanked = g_string_new(nullptr);
    append_blanked(blanked, description);
    const char *at = g_strstrip(blanked->str);
    if (*at)
        g_string_append(out, "\n\t");
    for (int count = 0; *at && count < LONGEST_DESCRIPTION; at = g_utf8_next_char(at)) {
        if (at[0] == ' ' && at[1] == ' ')
            continue;
        g_string_append_unichar(out, g_utf8_get_char(at));
        count++;
    }
}

static void append_agent(GString *text, const json_t *agent)
{
    append_blanked(text, json_text_at(agent, "address"));
    append_blanked(g_string_append_c(text, '\t'), json_text_at(agent, "kind"));
    append_identity(g_string_append_c(text, '\t'), agent);
    append_description(text, json_text_at(agent, "description"));
    g_string_append_c(text, '\n');
}

static json_t *summary(const json_t *agent)
{
    return json_pack("{ss ss ss? sO ss}", "address", json_text_at(agent, "address"), "kind",
                     json_text_at(agent, "kind"), "identity", json_text_at(agent, "identity"),
                     "verified", json_object_get(agent, "verified"), "description",
                     json_text_at(agent, "description"));
}

static enum exit_code list(struct caller *caller, const struct invocation *invocation)
{
    const struct agents_options *chosen = invocation->options;
    json_auto_t *agents = caller_discover(caller, nullptr);
    if (!agents)
        return EXIT_FAILED;
    json_auto_t *summaries = json_array();
    g_autoptr(GString) listing = g_string_new(nullptr);
    for (size_t i = 0; i < json_array_size(agents); i++)
        if (chosen->json)
            json_array_append_new(summaries, summary(json_array_get(agents, i)));
        else
            append_agent(listing, json_array_get(agents, i));
    if (chosen->json)
        return print_peer_json(summaries);
    if (json_array_size(agents) == 0)
        fputs("no agents\n", stderr);
    return cli_print(listing);
}

static enum exit_code run(struct invocation *invocation)
{
    if (invocation->arguments->len > 0)
        return cli_usage_error(invocation, "this command takes no arguments");
    return caller_run(invocation, list);
}

const struct command agents_command = {
    .name = "agents",
    .usage = "[--json]",
    .summary = "List the agents that take prompts on NATS",
    .groups = CONFIG_NATS,
    .options = options,
    .options_size = sizeof(struct agents_options),
    .run = run,
};
