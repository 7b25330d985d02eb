/* caucus delegate: sends a task to queues on RabbitMQ, and prints the answers. */
#include <string.h>

#include "cli/cli.h"
#include "cli/io.h"
#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "delegation/delegation.h"
#include "net/amqp.h"

struct delegate_options {
    char *payload, *input, *tenant, *conversation;
    unsigned policy, retries, resend;
    double timeout;
    bool partial;
};

#define FIELD(name) offsetof(struct delegate_options, name)

static const struct option options[] = {
    {"payload", OPTION_TEXT, FIELD(payload), "JSON",
     .help = "The task's payload; - reads it from stdin"},
    {"input", OPTION_TEXT, FIELD(input), "TEXT", .help = "Short for the payload {\"input\": TEXT}"},
    {"policy", OPTION_CHOICE, FIELD(policy), "POLICY", "How many queues must succeed",
     .initial = "all", .choices = policy_names},
    {"partial", OPTION_SWITCH, FIELD(partial),
     .help = "Once the policy cannot be met, still wait for the rest"},
    {"timeout", OPTION_PERIOD, FIELD(timeout), "SECONDS", "How long to wait for a reply",
     .initial = "300"},
    {"retries", OPTION_NUMBER, FIELD(retries), "N", "Send a task that fails up to N more times",
     .initial = "0"},
    {"resend", OPTION_NUMBER, FIELD(resend), "N",
     "Send a task that gets no reply up to N more times", .initial = "0"},
    {"tenant", OPTION_TEXT, FIELD(tenant), "ID", .help = "The task's tenant_identifier"},
    {"conversation", OPTION_TEXT, FIELD(conversation), "ID",
     .help = "The task's conversation_id (a new one)"},
    {},
};

struct errand {
    struct caucus_host *host;
    struct fan_out *fan_out;
    GString *lines;
    struct caucus_error error;
};

static json_t *read_payload(const struct delegate_options *chosen, struct caucus_error *error)
{
    if (chosen->input)
        return json_pack("{so}", "input", json_lossy_string(chosen->input));
    return g_str_equal(chosen->payload, "-")
               ? cli_read_json("-", error)
               : json_parse(chosen->payload, strlen(chosen->payload), error);
}

static void on_done(void *context, json_t *outcome, const struct caucus_error *error)
{
    struct errand *errand = context;
    const json_t *replies = json_object_get(outcome, "replies");
    for (size_t i = 0; i < json_array_size(replies); i++) {
        json_write(errand->lines, json_array_get(replies, i));
        g_string_append_c(errand->lines, '\n');
    }
    errand->fan_out = nullptr;
    errand->error = error ? *error : (struct caucus_error){.code = CAUCUS_OK};
    caucus_stop(errand->host);
}

static void delegate(struct errand *errand, const struct invocation *invocation, json_t *payload)
{
    const struct delegate_options *chosen = invocation->options;
    json_auto_t *queues = json_array();
    for (unsigned i = 0; i < invocation->arguments->len; i++)
        json_array_append_new(queues, json_lossy_string(invocation->arguments->pdata[i]));
    struct fan_out_terms terms = fan_out_terms();
    terms.policy = chosen->policy;
    terms.partial = chosen->partial;
    terms.timeout = chosen->timeout;
    terms.retries = chosen->retries;
    terms.resend = chosen->resend;
    terms.impatient = true;
    terms.labels = (struct task_labels){chosen->tenant, .conversation = chosen->conversation};

    fail(&errand->error, CAUCUS_CANCELLED, "stopped before the replies came");
    errand->fan_out = fan_out_start(host_first_worker(errand->host), nullptr, queues, payload,
                                    &terms, on_done, errand, &errand->error);
    if (errand->fan_out)
        cli_run(errand->host);
    if (errand->fan_out)
        fan_out_cancel(errand->fan_out);
}

static enum exit_code run(struct invocation *invocation)
{
    const struct delegate_options *chosen = invocation->options;
    if (invocation->arguments->len == 0)
        return cli_usage_error(invocation, "name a queue, such as agent.ID");
    if (!chosen->payload == !chosen->input)
        return cli_usage_error(invocation, "give either --input or --payload");
    if (!invocation->config->amqp_url)
        return cli_usage_error(invocation, "AMQP_URL is not set");
    g_autoptr(GString) lines = g_string_new(nullptr);
    struct errand errand = {.lines = lines};
    if (!amqp_available(&errand.error))
        return cli_failure(&errand.error);
    json_auto_t *payload = read_payload(chosen, &errand.error);
    if (!payload)
        return cli_usage_error(invocation, "--payload: %s", errand.error.message);

    errand.host = cli_host(invocation, nullptr, nullptr, &errand.error);
    if (errand.host)
        delegate(&errand, invocation, payload);
    caucus_free(errand.host);
    enum exit_code code = cli_print(lines);
    if (errand.error.code == CAUCUS_OK)
        return code;
    /* A missing queue may yet come, so it is no mistake of usage. */
    if (errand.error.code == CAUCUS_NOT_FOUND)
        errand.error.code = CAUCUS_FAILED;
    return cli_failure(&errand.error);
}

const struct command delegate_command = {
    .name = "delegate",
    .usage = "QUEUE... --input TEXT | --payload JSON",
    .summary = "Send a task to agents' queues on RabbitMQ, and print the answers",
    .groups = CONFIG_BROKER | CONFIG_TLS,
    .options = options,
    .options_size = sizeof(struct delegate_options),
    .run = run,
};
