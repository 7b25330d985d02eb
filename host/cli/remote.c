#include "cli/remote.h"

#include "core/text.h"

struct exchange {
    struct loop *loop;
    json_t *answer;
    struct caucus_error *error;
};

static void on_answer(void *context, json_t *answer, const struct caucus_error *error)
{
    struct exchange *exchange = context;
    exchange->answer = json_incref(answer);
    if (error)
        *exchange->error = *error;
    loop_quit(exchange->loop);
}

json_t *remote_ask(const struct invocation *invocation, const struct question *question,
                   double timeout, struct caucus_error *error)
{
    const struct caucus_config *config = invocation->config;
    struct exchange exchange = {config_check(config, error) ? loop_new(error) : nullptr, nullptr,
                                error};
    if (!exchange.loop)
        return nullptr;
    struct http_client *http = http_client_new(exchange.loop, config);
    struct client client = {exchange.loop, config, http, http, config->voting_token};
    if (client_ask(&client, question, timeout, on_answer, &exchange, error))
        loop_run(exchange.loop);
    http_client_free(http);
    loop_free(exchange.loop);
    return exchange.answer;
}

const char *remote_task_id(const struct invocation *invocation)
{
    if (invocation->arguments->len > 0 && text_is_id(invocation->arguments->pdata[0]))
        return invocation->arguments->pdata[0];
    cli_usage_error(invocation, "give the task's id");
    return nullptr;
}
