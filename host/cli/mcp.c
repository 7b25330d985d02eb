/* caucus mcp: one task, by quorum-rs's MCP protocol, in which the worker is the server. */
#include "cli/errand.h"
#include "core/error.h"
#include "core/json.h"
#include "deliberation/answer.h"

enum {
    METHOD_NOT_FOUND = -32601,
    INITIALIZE_ID = 1,
    /* The worker twice refuses evaluations that misquote a proposal, then takes them without the
     * misquoted claims. */
    EVALUATION_ATTEMPTS = 3,
};

/* Takes `message`. */
static bool send_message(FILE *worker, json_t *message, struct caucus_error *error)
{
    json_object_set_new(message, "jsonrpc", json_string("2.0"));
    g_autofree char *line = json_to_text(message);
    json_decref(message);
    return errand_write(worker, line, error);
}

static bool answer_request(FILE *worker, const json_t *request, struct caucus_error *error)
{
    json_t *id = json_object_get(request, "id");
    if (!id) /* a notification */
        return true;
    if (g_strcmp0(json_text_at(request, "method"), "ping") == 0)
        return send_message(worker, json_pack("{s:O, s:{}}", "id", id, "result"), error);
    return send_message(worker,
                        json_pack("{s:O, s:{s:i, s:s}}", "id", id, "error", "code",
                                  METHOD_NOT_FOUND, "message", "Method not found"),
                        error);
}

/* Sets `*result`, which is borrowed, if `message` answers request `id`. */
static bool take_message(FILE *worker, const json_t *message, int id, json_t **result,
                         struct caucus_error *error)
{
    if (json_object_get(message, "method"))
        return answer_request(worker, message, error);
    if (json_object_get(message, "error")) {
        const char *why = json_text_at(json_object_get(message, "error"), "message");
        return fail(error, CAUCUS_REFUSED, "%s", why ? why : "an error with no message");
    }
    if (json_integer_value(json_object_get(message, "id")) == id)
        *result = json_object_get(message, "result");
    return true;
}

/* The result of request `id`, which the caller owns. */
static json_t *await_result(FILE *worker, int id, struct caucus_error *error)
{
    for (;;) {
        json_auto_t *line = errand_read('\n', error);
        if (!line)
            return nullptr;
        json_auto_t *batch = json_is_array(line) ? json_incref(line) : json_pack("[O]", line);
        json_t *result = nullptr;
        for (size_t i = 0; i < json_array_size(batch); i++)
            if (!take_message(worker, json_array_get(batch, i), id, &result, error))
                return nullptr;
        if (result)
            return json_incref(result);
    }
}

/* Takes `parameters`. */
static json_t *ask(FILE *worker, int id, const char *method, json_t *parameters,
                   struct caucus_error *error)
{
    json_t *request =
        json_pack("{s:i, s:s, s:o}", "id", id, "method", method, "params", parameters);
    return send_message(worker, request, error) ? await_result(worker, id, error) : nullptr;
}

static bool greet(FILE *worker, struct caucus_error *error)
{
    json_auto_t *result =
        ask(worker, INITIALIZE_ID, "initialize",
            json_pack("{s:s, s:{}, s:{s:s, s:s}}", "protocolVersion", "2025-03-26", "capabilities",
                      "clientInfo", "name", "caucus", "version", caucus_version()),
            error);
    if (!result)
        return fail(error, CAUCUS_FAILED, "MCP's initialize failed: %s", error->message);
    return send_message(worker, json_pack("{s:s}", "method", "notifications/initialized"), error);
}

static bool call_tool(FILE *worker, int id, const char *tool, json_t *arguments,
                      struct caucus_error *error)
{
    json_auto_t *result = ask(worker, id, "tools/call",
                              json_pack("{s:s, s:O}", "name", tool, "arguments", arguments), error);
    if (!result) /* a worker that accepts the call may hang up before it replies */
        return error->code == CAUCUS_UNREACHABLE ||
               fail(error, CAUCUS_FAILED, "%s failed: %s", tool, error->message);
    if (!json_is_true(json_object_get(result, "isError")))
        return true;
    const char *why = json_text_at(json_array_get(json_object_get(result, "content"), 0), "text");
    return fail(error, CAUCUS_REFUSED, "the worker refused %s: %s", tool,
                why ? why : "it gave no reason");
}

static bool deliver_proposal(FILE *worker, json_t *proposal, struct caucus_error *error)
{
    if (answer_is_skip(PROPOSE, proposal))
        return fail(error, CAUCUS_FAILED,
                    "the script makes no proposal, and the MCP protocol has no way to skip");
    json_auto_t *arguments =
        json_pack("{s:O, s:O}", "thought_process", json_object_get(proposal, "thought_process"),
                  "content", json_object_get(proposal, "content"));
    return call_tool(worker, INITIALIZE_ID + 1, "nsed_propose", arguments, error);
}

static bool deliver_evaluations(FILE *worker, json_t *answer, struct caucus_error *error)
{
    const char *id;
    json_t *evaluation;
    json_object_foreach(answer, id, evaluation) { /* the tool has no place for these */
        json_object_del(evaluation, "token_usage");
        json_object_del(evaluation, "finish_reason");
    }
    json_auto_t *arguments = answer_list_evaluations(answer);
    for (int attempt = 1;; attempt++) {
        if (call_tool(worker, INITIALIZE_ID + attempt, "nsed_evaluate", arguments, error))
            return true;
        if (error->code != CAUCUS_REFUSED || attempt == EVALUATION_ATTEMPTS)
            return false;
    }
}

static bool deliver(FILE *worker, enum action action, json_t *answer, struct caucus_error *error)
{
    return action == PROPOSE ? deliver_proposal(worker, answer, error)
                             : deliver_evaluations(worker, answer, error);
}

static enum exit_code mcp(struct invocation *invocation)
{
    return errand_run(invocation, &(struct courier){'\n', greet, deliver});
}

const struct command mcp_command = {
    .name = "mcp",
    .usage = "SCRIPT",
    .summary = "Answer one task from a quorum-rs worker, as its MCP client",
    .groups = ERRAND_GROUPS,
    .options = errand_options,
    .options_size = sizeof(struct errand_options),
    .run = mcp,
};
