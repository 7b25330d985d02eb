#include "service/hooks.h"

#include <string.h>

#include "core/agent.h"
#include "core/bounds.h"
#include "core/embedded.h"
#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "core/text.h"
#include "net/http.h"
#include "service/records.h"
#include "tally/settings.h"

#define STOCK_FOLDER "rules/"

constexpr double SERVICE_SECONDS = 30;

/* The limits on time and memory are meant for mistakes, so they grow with the votes. */
constexpr double SECONDS_PER_BYTE = 1.0 / MEBIBYTE;
enum { MEMORY_PER_BYTE = 40 }; /* what the costliest JSON, lists in lists, takes in a script */

static const char *const functions[] = {"invite", "check", "count", "break_tie", "award", nullptr};

static const struct {
    const char *part, *stored, *sent;
    bool optional;
} fields[HOOK_KINDS] = {
    {"subject_spec", "voting_message_request_creator", "voting_request", true},
    {"evaluation_spec", "voting_pqt", "voting_pqt", false},
    {"evaluation_spec", "choice_evaluation", "evaluation", false},
    {"evaluation_spec", "tie_breaker", "tie_breaker", true},
    {"evaluation_spec", "post_awarding", "post_award", false},
};

/* A part of a worker. */
struct hooks {
    GHashTable *agents; /* by path; the worker frees them when it stops */
    struct http_client *client;
    GQueue calls;
};

/* One of the two. */
struct hook {
    struct agent *agent;
    const struct url *service;
    bool stock;
};

struct hook_call {
    struct hooks *hooks;
    struct call *call;
    struct http_transfer *transfer;
    call_done *done;
    void *context;
    GList link;
};

static void conclude(void *context, const struct call_result *result)
{
    g_autofree struct hook_call *call = context;
    list_remove(&call->hooks->calls, &call->link);
    struct caucus_error why = {CAUCUS_SCRIPT, "it must return a table with named fields"};
    bool wrong = !result->error && !json_is_object(result->value);
    call->done(call->context, wrong ? &(struct call_result){.error = &why} : result);
}

static void *create(void *owner)
{
    struct worker *worker = owner;
    struct hooks *hooks = g_new0(struct hooks, 1);
    hooks->agents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    hooks->client = http_client_new(worker->loop, worker->config);
    return hooks;
}

static void destroy(void *part)
{
    struct hooks *hooks = part;
    struct caucus_error why = {CAUCUS_CANCELLED, "cancelled"};
    http_client_free(hooks->client);
    while (hooks->calls.head)
        conclude(hooks->calls.head->data, &(struct call_result){.error = &why});
    g_hash_table_destroy(hooks->agents);
    g_free(hooks);
}

static const struct part_type hooks_type = {create, destroy};

/* Reading an election */

const char *hook_function(enum hook_kind kind)
{
    return functions[kind];
}

static json_t *spec_of(const json_t *election, enum hook_kind kind)
{
    return json_object_get(json_object_get(election, fields[kind].part), fields[kind].stored);
}

const char *hook_id(const json_t *election, enum hook_kind kind)
{
    const json_t *spec = spec_of(election, kind);
    const char *mode = json_text_at(spec, "mode");
    if (g_strcmp0(mode, "function") == 0)
        return json_text_at(spec, "function_id");
    return g_strcmp0(mode, "dsl") == 0 ? json_text_at(spec, "workflow_id") : nullptr;
}

char *hook_name(const char *id)
{
    return g_strndup(id, strcspn(id, ":"));
}

/* Finding */

/* A hook that has loaded stays, as an agent does, while its file is missing. Otherwise a stock rule
 * could stand in for it in the middle of a save. False if there is no such hook. */
static bool try_script(struct worker *worker, const char *path, const char *source,
                       struct hook *hook, struct caucus_error *error)
{
    struct hooks *hooks = worker_part(worker, &hooks_type);
    hook->agent = g_hash_table_lookup(hooks->agents, path);
    if (hook->agent)
        return true;
    if (!source && !g_file_test(path, G_FILE_TEST_EXISTS))
        return false;
    g_autofree char *name = g_path_get_basename(path);
    struct agent_spec spec = {name, program_open(worker->host->programs, path, source),
                              .bare = true, .handlers = functions};
    hook->agent = agent_new(worker, &spec, error);
    program_unref(spec.program);
    if (hook->agent) {
        g_hash_table_insert(hooks->agents, g_strdup(path), hook->agent);
        agent_start(hook->agent);
    }
    return true;
}

static bool try_operators(struct worker *worker, const struct hook_sources *sources,
                          const char *name, struct hook *hook, struct caucus_error *error)
{
    hook->service = g_hash_table_lookup(sources->services, name);
    if (hook->service || !sources->folder)
        return hook->service != nullptr;
    g_autofree char *path = g_strconcat(sources->folder, "/", name, ".lua", nullptr);
    return try_script(worker, path, nullptr, hook, error);
}

static bool try_stock(struct worker *worker, const char *name, struct hook *hook,
                      struct caucus_error *error)
{
    g_autofree char *path = g_strconcat(STOCK_FOLDER, name, ".lua", nullptr);
    const char *source = embedded_text(path);
    g_autofree char *label = source ? g_strconcat("(stock) ", path, nullptr) : nullptr;
    hook->stock = true;
    return source && try_script(worker, label, source, hook, error);
}

static bool explain_absence(const char *id, struct caucus_error *error)
{
    g_autoptr(GString) stock = g_string_new(nullptr);
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        const char *name = file->path + strlen(STOCK_FOLDER);
        if (g_str_has_prefix(file->path, STOCK_FOLDER) && !strchr(name, '/'))
            g_string_append_printf(stock, "%s%.*s", stock->len ? ", " : "", (int)strcspn(name, "."),
                                   name);
    }
    return fail(error, CAUCUS_INVALID,
                "no hook called %s is in --rules or --hook, or among the stock ones: %s", id,
                stock->str);
}

static bool find(struct worker *worker, const struct hook_sources *sources, const char *id,
                 enum hook_kind kind, struct hook *hook, struct caucus_error *error)
{
    *hook = (struct hook){};
    if (worker->stopping)
        return fail(error, CAUCUS_CANCELLED, "the service is stopping");
    g_autofree char *name = hook_name(id);
    if (!text_is_id(id) || strchr(id, '/') || *id == '.' ||
        !(try_operators(worker, sources, id, hook, error) ||
          try_operators(worker, sources, name, hook, error) ||
          try_stock(worker, name, hook, error)))
        return explain_absence(id, error);
    if (!hook->agent)
        return hook->service != nullptr;
    return script_has(hook->agent->script, functions[kind]) ||
           fail(error, CAUCUS_INVALID, "the hook %s has no function called %s", id,
                functions[kind]);
}

bool hook_available(struct worker *worker, const struct hook_sources *sources, const char *id,
                    enum hook_kind kind, struct caucus_error *error)
{
    struct hook hook;
    return find(worker, sources, id, kind, &hook, error);
}

/* Only a stock hook's settings are known here. */
static bool check_settings(const json_t *election, enum hook_kind kind, const struct hook *hook,
                           struct caucus_error *error)
{
    const json_t *spec = spec_of(election, kind), *parameters = json_field(spec, "parameters");
    if (parameters && !json_is_object(parameters))
        return fail(error, CAUCUS_INVALID, "parameters must be an object");
    if (!hook->stock)
        return true;
    g_autofree char *name = hook_name(hook_id(election, kind));
    if (kind == HOOK_CHECK)
        return strcmp(name, "score") != 0 || settings_check_scores(election, spec, error);
    if (kind == HOOK_COUNT)
        return settings_check_count(election, name, error);
    return kind != HOOK_BREAK_TIE || settings_check_tie_breaker(election, spec, name, error);
}

bool hooks_check(struct worker *worker, const struct hook_sources *sources, const json_t *election,
                 struct caucus_error *error)
{
    for (enum hook_kind kind = 0; kind < HOOK_KINDS; kind++) {
        if (fields[kind].optional && json_object_size(spec_of(election, kind)) == 0)
            continue;
        struct caucus_error why = {CAUCUS_INVALID,
                                   "a hook has \"mode\": \"dsl\" and a \"workflow_id\", or "
                                   "\"mode\": \"function\" and a \"function_id\""};
        const char *id = hook_id(election, kind);
        struct hook hook;
        if (!id || !find(worker, sources, id, kind, &hook, &why) ||
            !check_settings(election, kind, &hook, &why))
            return fail(error, why.code, "%s.%s: %s", fields[kind].part, fields[kind].sent,
                        why.message);
    }
    return true;
}

/* Calling */

static json_t *with_parameters(const struct hook_request *request)
{
    json_t *given = json_object_get(spec_of(request->election, request->kind), "parameters");
    json_t *input = json_copy(request->election);
    json_object_set_new(input, "parameters",
                        json_is_object(given) ? json_incref(given) : json_object());
    return input;
}

static size_t size_of(const GPtrArray *votes)
{
    size_t bytes = 0;
    for (unsigned i = 0; votes && i < votes->len; i++)
        bytes += strlen(votes->pdata[i]);
    return bytes;
}

static void call_script(struct hook_call *call, const struct hook *hook,
                        const struct hook_request *request)
{
    json_auto_t *election = with_parameters(request);
    /* No stock award looks at the votes, and to load them is most of a count's work. */
    const GPtrArray *votes = hook->stock && request->kind == HOOK_AWARD ? nullptr : request->votes;
    size_t bytes = size_of(request->votes);
    struct call_request run = {
        .handler = functions[request->kind],
        .arguments = {election, request->votes ? json_null() : request->vote, request->winners},
        .time_limit = hook->agent->worker->config->time_limit,
        .wants_value = true,
        .extra_cpu = (double)bytes * SECONDS_PER_BYTE,
        .extra_memory = bytes * MEMORY_PER_BYTE,
        /* Or else each check would cost as much as the whole list of voters. */
        .first_is_known_as = json_text_at(request->vote, "social_task_id"),
        .second_as_texts = votes,
    };
    call->call = script_call(hook->agent->script, &run, conclude, call);
}

static json_t *unwrap(json_t *value, const char *key)
{
    return json_is_object(json_object_get(value, key)) ? json_object_get(value, key) : value;
}

static void on_response(void *call, const struct http_response *response)
{
    struct caucus_error why;
    json_auto_t *body = nullptr;
    if (response->error)
        why = *response->error;
    else if (response->status / 100 != 2)
        fail(&why, CAUCUS_REFUSED, "its service answered HTTP %d", response->status);
    else
        body = json_parse(response->body, response->body_length, &why);
    conclude(call, &(struct call_result){.error = body ? nullptr : &why,
                                         .value = unwrap(unwrap(body, "data"), "job_output_data")});
}

/* jansson leaves out a member that is nullptr. */
static GString *message_for(const struct hook_request *request)
{
    json_t *input = with_parameters(request);
    json_object_set(input, "vote_data", json_object_get(request->vote, "vote_data"));
    json_object_set(input, "winners", request->winners);
    json_auto_t *message =
        json_pack("{s:O*, s:o}", "submitter_subject_id",
                  json_object_get(request->vote, "submitter_subject_id"), "user_input", input);
    GString *text = g_string_new(nullptr);
    json_write(text, message);
    if (!request->votes)
        return text;
    records_reopen_object(g_string_truncate(text, text->len - 1), "votes");
    g_string_append_c(text, '[');
    for (unsigned i = 0; i < request->votes->len; i++)
        g_string_append(g_string_append(text, i ? "," : ""), request->votes->pdata[i]);
    return g_string_append(text, "]}}");
}

static void call_service(struct hook_call *call, const struct url *service,
                         const struct hook_request *request)
{
    g_autoptr(GString) body = message_for(request);
    struct http_request post = {
        .method = "POST",
        .server = service,
        .url = "",
        .body = body->str,
        .body_length = body->len,
        .timeout = SERVICE_SECONDS + (double)size_of(request->votes) * SECONDS_PER_BYTE,
    };
    call->transfer = http_send(call->hooks->client, &post, on_response, call);
}

struct hook_call *hook_call(struct worker *worker, const struct hook_sources *sources,
                            const struct hook_request *request, call_done *done, void *context,
                            struct caucus_error *error)
{
    struct hook hook;
    if (!find(worker, sources, hook_id(request->election, request->kind), request->kind, &hook,
              error))
        return nullptr;
    struct hook_call *call = g_new(struct hook_call, 1);
    *call = (struct hook_call){worker_part(worker, &hooks_type), .done = done, .context = context};
    list_append(&call->hooks->calls, &call->link, call);
    if (hook.agent)
        call_script(call, &hook, request);
    else
        call_service(call, hook.service, request);
    return call;
}

void hook_cancel(struct hook_call *call)
{
    if (!call)
        return;
    call_cancel(call->call);
    http_cancel(call->transfer);
    list_remove(&call->hooks->calls, &call->link);
    g_free(call);
}
