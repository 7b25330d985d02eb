#include "sdk/pipeline.h"

#include "core/error.h"
#include "core/json.h"

struct pipeline {
    struct agent *agent;
    pipeline_done *done;
    void *context;
    json_t *origin; /* the id of the task from the queue */
    json_t *tasks;  /* for on_data; there is one result for each, in turn */
    json_t *results;
};

static void end(struct pipeline *pipeline, bool finished)
{
    pipeline->done(pipeline->context, finished ? pipeline->results : nullptr);
    json_decref(pipeline->origin);
    json_decref(pipeline->tasks);
    json_decref(pipeline->results);
    g_free(pipeline);
}

/* Tasks and results */

static json_t *id_of(const json_t *task)
{
    json_t *id = json_object_get(task, "task_id");
    id = json_string_length(id) > 0 || json_is_integer(id) ? id : json_object_get(task, "id");
    return json_string_length(id) > 0 || json_is_integer(id) ? id : nullptr;
}

/* Gives the task every field that a handler may read. */
static void complete(json_t *task, json_t *id)
{
    static const char *const tables[] = {"job_data", "output_ptr", "task_metadata"};
    json_object_set(task, "task_id", id);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (!json_field(task, tables[i]))
            json_object_set_new(task, tables[i], json_object());
}

/* Takes `fields`, which are laid over the defaults. */
static void add_result(struct pipeline *pipeline, json_t *id, json_t *fields)
{
    json_t *result = json_pack("{sO? sO? s{} s{} s{} sb s{}}", "task_id", id, "origin_task_id",
                               pipeline->origin, "job_output", "job_output_metadata",
                               "job_output_trace_data", "is_error", false, "error_data");
    json_object_update_new(result, fields);
    json_array_append_new(pipeline->results, result);
}

static json_t *error_fields(const struct pipeline *pipeline, const char *stage,
                            const struct call_result *failure)
{
    g_autofree char *what =
        g_strdup_printf("a task from the queue failed at the stage '%s'", stage);
    agent_log_failure(pipeline->agent, what, failure);
    return json_pack("{sb s{ss so}}", "is_error", true, "error_data", "stage", stage, "message",
                     json_lossy_string(failure->error->message));
}

static void reject(struct pipeline *pipeline, const struct call_result *failure)
{
    add_result(pipeline, pipeline->origin, error_fields(pipeline, "preprocess", failure));
    end(pipeline, true);
}

/* Handlers */

static void call_handler(struct pipeline *pipeline, const char *handler, json_t *task,
                         call_done *done)
{
    const struct agent *agent = pipeline->agent;
    struct call_request request = {
        handler, {task}, .time_limit = agent->worker->config->time_limit, .wants_value = true};
    script_call(agent->script, &request, done, pipeline);
}

static bool was_cut_short(const struct call_result *result)
{
    return result->error && result->error->code == CAUCUS_CANCELLED;
}

static json_t *current_task(const struct pipeline *pipeline)
{
    return json_array_get(pipeline->tasks, json_array_size(pipeline->results));
}

static void on_data_done(void *context, const struct call_result *result);

static void go_on(struct pipeline *pipeline)
{
    json_t *task = current_task(pipeline);
    if (task && script_has(pipeline->agent->script, "on_data")) /* a reload may have removed it */
        call_handler(pipeline, "on_data", task, on_data_done);
    else
        end(pipeline, !task);
}

static void on_data_done(void *context, const struct call_result *result)
{
    struct pipeline *pipeline = context;
    if (was_cut_short(result)) {
        end(pipeline, false);
        return;
    }
    struct caucus_error error;
    fail(&error, CAUCUS_SCRIPT, "on_data must return a table such as {job_output = ...}");
    json_t *fields =
        json_is_object(result->value)
            ? json_incref(result->value)
            : error_fields(pipeline, "data",
                           result->error ? result : &(struct call_result){.error = &error});
    add_result(pipeline, id_of(current_task(pipeline)), fields);
    go_on(pipeline);
}

/* Nothing and an empty table both drop the task. */
static bool take_tasks(struct pipeline *pipeline, json_t *list)
{
    if (list && !json_is_array(list) && !(json_is_object(list) && json_object_size(list) == 0))
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *task = json_array_get(list, i);
        if (!json_is_object(task))
            return false;
        complete(task, id_of(task) ? id_of(task) : pipeline->origin);
        json_array_append(pipeline->tasks, task);
    }
    return true;
}

static void on_preprocess_done(void *context, const struct call_result *result)
{
    struct pipeline *pipeline = context;
    struct caucus_error error;
    fail(&error, CAUCUS_SCRIPT, "on_preprocess must return a list of tasks, or nothing");
    if (was_cut_short(result))
        end(pipeline, false);
    else if (result->error)
        reject(pipeline, result);
    else if (!take_tasks(pipeline, result->value))
        reject(pipeline, &(struct call_result){.error = &error});
    else
        go_on(pipeline);
}

void pipeline_run(struct agent *agent, const char *text, size_t length, const char *problem,
                  pipeline_done *done, void *context)
{
    struct caucus_error error;
    json_auto_t *task = json_parse(text, length, &error);
    struct pipeline *pipeline = g_new(struct pipeline, 1);
    *pipeline = (struct pipeline){agent,        done,        context, json_incref(id_of(task)),
                                  json_array(), json_array()};
    if (problem || !pipeline->origin) {
        if (problem || task)
            fail(&error, CAUCUS_INVALID, "%s", problem ? problem : "the task has no task_id");
        reject(pipeline, &(struct call_result){.error = &error});
        return;
    }
    complete(task, pipeline->origin);
    if (script_has(agent->script, "on_preprocess")) {
        call_handler(pipeline, "on_preprocess", task, on_preprocess_done);
    } else {
        json_array_append(pipeline->tasks, task);
        go_on(pipeline);
    }
}
