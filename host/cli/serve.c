/* caucus serve: the voting service. */
#include "cli/cli.h"
#include "core/bounds.h"
#include "service/service.h"

struct serve_options {
    GPtrArray *addresses, *hooks, *allowed_hosts;
    char *rules, *tokens, *certificate, *key;
    bool no_auth;
    double keep;
    unsigned max_body, max_connections, idle_seconds;
};

#define FIELD(name) offsetof(struct serve_options, name)

static const struct option options[] = {
    {"listen", OPTION_LIST, FIELD(addresses), "ADDR",
     .help = "Serve every route here (127.0.0.1:8080)"},
    {"rules", OPTION_TEXT, FIELD(rules), "DIR", .help = "Lua hooks, beside the stock ones"},
    {"hook", OPTION_PAIRS, FIELD(hooks), "NAME=URL", .help = "A hook that is an HTTP service"},
    {"keep", OPTION_PERIOD, FIELD(keep), "SECONDS",
     .help = "Delete a task this long after it is complete; by default, never"},
    {"tokens", OPTION_TEXT, FIELD(tokens), "FILE",
     .help = "Require bearer tokens: a subject's id and its token on each line"},
    {"no-auth", OPTION_SWITCH, FIELD(no_auth), nullptr,
     .help = "Serve other machines without tokens"},
    {"allow-host", OPTION_LIST, FIELD(allowed_hosts), "NAME",
     .help = "Accept this name in Host and Origin, as from a proxy"},
    {"tls-cert", OPTION_TEXT, FIELD(certificate), "FILE",
     .help = "Serve HTTPS with this PEM certificate chain"},
    {"tls-key", OPTION_TEXT, FIELD(key), "FILE", .help = "The certificate's PEM key"},
    {"max-body", OPTION_COUNT, FIELD(max_body), "MIB", "Largest request", .initial = "4"},
    {"max-connections", OPTION_COUNT, FIELD(max_connections), "N", "Connections per address",
     .initial = "4096"},
    {"idle-timeout", OPTION_COUNT, FIELD(idle_seconds), "SECONDS",
     "Close a connection that is silent this long", .initial = "120"},
    {},
};

/* Upstream's names count only if ours are not set. */
static bool read_upstream_variable(struct caucus_config *config, const char *name,
                                   const char *variable, struct caucus_error *error)
{
    struct option option = *options_find(config_options, name);
    option.variable = variable;
    return option_read_environment(&option, config, error);
}

static bool configure(struct caucus_config *config, const struct serve_options *chosen,
                      struct caucus_error *error)
{
    config->tokens_file = chosen->tokens;
    config->tls_key_file = chosen->key;
    config->threads = 3; /* for requests, small counts and large ones */
    return (config->redis_url ||
            read_upstream_variable(config, "redis-url", "ORG_REDIS_URL", error)) &&
           (config_voting_nats(config).url ||
            read_upstream_variable(config, "voting-nats-url", "ORG_NATS_URL", error));
}

static enum exit_code serve(struct invocation *invocation)
{
    const struct serve_options *chosen = invocation->options;
    if (invocation->arguments->len > 0)
        return cli_usage_error(invocation, "serve takes only flags");
    if (!chosen->certificate != !chosen->key)
        return cli_usage_error(invocation, "--tls-cert and --tls-key go together");
    if (chosen->addresses->len == 0)
        g_ptr_array_add(chosen->addresses, g_strdup("127.0.0.1:8080"));
    struct service_settings settings = {
        .addresses = chosen->addresses,
        .http = {chosen->certificate, chosen->key, chosen->allowed_hosts,
                 (size_t)chosen->max_body * MEBIBYTE, chosen->max_connections,
                 .idle_seconds = chosen->idle_seconds},
        .tokens_file = chosen->tokens,
        .no_auth = chosen->no_auth,
        .rules_folder = chosen->rules,
        .hook_services = chosen->hooks,
        .keep_seconds = chosen->keep,
    };

    struct caucus_error error;
    struct caucus_host *host = configure(invocation->config, chosen, &error)
                                   ? cli_host(invocation, nullptr, nullptr, &error)
                                   : nullptr;
    struct service *service = host ? service_new(host, &settings, &error) : nullptr;
    enum exit_code code = service ? EXIT_DONE : cli_failure(&error);
    if (service)
        cli_run(host);
    service_free(service);
    caucus_free(host);
    return code;
}

const struct command serve_command = {
    .name = "serve",
    .usage = "[--listen ADDR]... [--rules DIR]",
    .summary = "Run the voting service",
    .groups = CONFIG_SCRIPTS | CONFIG_STATE | CONFIG_BUS | CONFIG_NETWORK | CONFIG_STATUS,
    .options = options,
    .options_size = sizeof(struct serve_options),
    .run = serve,
};
