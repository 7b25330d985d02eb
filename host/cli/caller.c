#include "cli/caller.h"

#include <stdio.h>

#include "cli/io.h"
#include "core/error.h"
#include "core/json.h"
#include "fabric/discovery.h"

enum { ZERO_WIDTH_NON_JOINER = 0x200c, ZERO_WIDTH_JOINER = 0x200d };

struct search {
    struct loop *loop;
    json_t *result;
};

enum exit_code caller_failure(const char *lead, const struct caucus_error *error)
{
    struct caucus_error told;
    fail(&told, CAUCUS_FAILED, "%s%s", lead, error->message);
    return cli_failure(&told);
}

static void on_first_attempt(struct nats_watcher *watcher)
{
    struct caller *caller = OWNER(watcher, struct caller, watcher);
    nats_unwatch(caller->nats, watcher);
    loop_quit(caller->loop);
}

static bool check_credentials(const char *path, struct caucus_error *error)
{
    struct identity *identity = path ? identity_read(path, error) : nullptr;
    bool good = !path || identity;
    identity_free(identity);
    return good;
}

enum exit_code caller_run(struct invocation *invocation,
                          enum exit_code (*work)(struct caller *caller,
                                                 const struct invocation *invocation))
{
    const struct caucus_config *config = invocation->config;
    struct caucus_error error;
    if (!config->nats_url)
        return cli_usage_error(invocation, "NATS_URL is not set");
    if (!config_check(config, &error) || !check_credentials(config->nats_creds, &error))
        return cli_usage_error(invocation, "%s", error.message);
    struct loop *loop = loop_new(&error);
    if (!loop)
        return cli_failure(&error);
    fprintf(stderr, "url %s\n", config->nats_url->text);

    /* Whatever goes wrong ends the command and is said then, so the log has no reader. */
    struct log *log = log_new(CAUCUS_ERROR, nullptr, nullptr);
    struct caller caller = {.loop = loop,
                            .outage = {.log = log, .name = "NATS", .url = config->nats_url},
                            .watcher.changed = on_first_attempt};
    caller.nats = nats_new(loop, config_nats(config), config->ca_file, &caller.outage);
    caller.fabric = fabric_new(loop, log, caller.nats, config->nats_creds);
    nats_watch(caller.nats, &caller.watcher);
    loop_run(loop);
    const struct caucus_error *trouble = nats_trouble(caller.nats);
    g_autofree char *lead = g_strdup_printf("NATS at %s is unavailable: ", config->nats_url->text);
    enum exit_code code = trouble ? caller_failure(lead, trouble) : work(&caller, invocation);
    fabric_free(caller.fabric);
    nats_free(caller.nats);
    loop_free(loop);
    log_free(log);
    return code;
}

static void on_discovered(void *context, json_t *result, const struct caucus_error *error)
{
    struct search *search = context;
    if (error)
        caller_failure("", error);
    search->result = json_incref(result);
    loop_quit(search->loop);
}

json_t *caller_discover(struct caller *caller, const char *target)
{
    struct search search = {.loop = caller->loop};
    discovery_start(caller->fabric, target, DISCOVERY_SECONDS, on_discovered, &search);
    loop_run(caller->loop);
    return search.result;
}

static bool is_blank(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    bool joins = character == ZERO_WIDTH_NON_JOINER || character == ZERO_WIDTH_JOINER;
    return type == G_UNICODE_CONTROL || (type == G_UNICODE_FORMAT && !joins) ||
           g_unichar_isspace(character);
}

void append_blanked(GString *out, const char *text)
{
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        g_string_append_unichar(out, is_blank(character) ? ' ' : character);
    }
}

void append_identity(GString *out, const json_t *agent)
{
    const char *id = json_text_at(agent, "identity");
    g_string_append_printf(out, "agent %s%s", id ? id : "identity: none",
                           json_is_true(json_object_get(agent, "verified")) ? ", verified" : "");
}

/* JSON itself lets DEL and the C1 controls through, and a terminal obeys those. */
enum exit_code print_peer_json(const json_t *value)
{
    g_autofree char *text = json_to_text(value);
    g_autoptr(GString) line = g_string_new(nullptr);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_iscntrl(character))
            g_string_append_printf(line, "\\u%04x", character);
        else
            g_string_append_unichar(line, character);
    }
    return cli_print(g_string_append_c(line, '\n'));
}
