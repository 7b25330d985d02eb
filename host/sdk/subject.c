/* The agent's record in the subjects database, fetched when a script first reads it. */
#include "core/error.h"
#include "core/json.h"
#include "net/http.h"
#include "sdk/sdk.h"

constexpr double REQUEST_SECONDS = 30;

struct subject_request {
    struct agent *agent;
    struct http_transfer *transfer;
    void (*done)(void *context, json_t *subject, const struct caucus_error *error);
    void *context;
};

/* An object, which holds the record as "data". */
static void *create_cache(void *)
{
    return json_object();
}

static void destroy_cache(void *part)
{
    json_decref(part);
}

static const struct part_type client_type = {http_part_new, http_part_free};
static const struct part_type cache_type = {create_cache, destroy_cache};

json_t *subject_known(struct agent *agent)
{
    return json_object_get(parts_find(&agent->parts, &cache_type), "data");
}

static void on_response(void *context, const struct http_response *response)
{
    g_autofree struct subject_request *request = context;
    if (response->error) {
        request->done(request->context, nullptr, response->error);
        return;
    }
    json_auto_t *body = json_parse(response->body, response->body_length, nullptr);
    json_t *subject = json_object_get(body, "data");
    if (json_is_true(json_object_get(body, "success")) && json_is_object(subject)) {
        json_object_set(agent_part(request->agent, &cache_type), "data", subject);
        request->done(request->context, subject, nullptr);
        return;
    }
    struct caucus_error error;
    const char *reason = json_text_at(body, "error");
    fail(&error, CAUCUS_REFUSED, "HTTP %d: %s", response->status,
         reason ? reason : "no subject in the reply");
    request->done(request->context, nullptr, &error);
}

struct subject_request *subject_fetch(struct agent *agent,
                                      void (*done)(void *context, json_t *subject,
                                                   const struct caucus_error *error),
                                      void *context)
{
    g_autofree char *id = g_uri_escape_string(agent->id, nullptr, FALSE);
    g_autofree char *path = g_strconcat("/api/subjects/", id, nullptr);
    struct http_request get = {
        .server = agent->worker->config->subject_db_url, .url = path, .timeout = REQUEST_SECONDS};
    struct subject_request *request = g_new(struct subject_request, 1);
    *request = (struct subject_request){.agent = agent, .done = done, .context = context};
    request->transfer =
        http_send(worker_part(agent->worker, &client_type), &get, on_response, request);
    return request;
}

void subject_cancel(struct subject_request *request)
{
    http_cancel(request->transfer);
    g_free(request);
}
