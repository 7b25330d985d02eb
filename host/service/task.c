#include "service/task.h"

#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "service/records.h"

enum { MAX_IDLE_TASKS = 1024, IDLE_SECONDS = 10 * MINUTE };

/* Holding and forgetting */

static void free_task(struct task *task)
{
    struct service *service = task->service;
    list_remove(&service->idle_tasks, &task->link);
    g_hash_table_remove(service->tasks, task->id);
    g_hash_table_destroy(task->voters);
    g_hash_table_destroy(task->voted);
    g_string_chunk_free(task->names);
    json_decref(task->election);
    json_decref(task->failures);
    g_free(task);
}

static void sweep(struct timer *timer)
{
    struct service *service = OWNER(timer, struct service, sweep);
    for (struct task *oldest; (oldest = g_queue_peek_head(&service->idle_tasks));) {
        double left = oldest->released_at + IDLE_SECONDS - clock_steady();
        if (left > 0 && service->idle_tasks.length <= MAX_IDLE_TASKS) {
            timer_start(service->loop, timer, left);
            break;
        }
        free_task(oldest);
    }
}

struct task *task_hold(struct task *task)
{
    list_remove(&task->service->idle_tasks, &task->link);
    task->holders++;
    return task;
}

void task_release(struct task *task)
{
    struct service *service = task->service;
    if (--task->holders > 0)
        return;
    task->released_at = clock_steady();
    list_append(&service->idle_tasks, &task->link, task);
    if (!timer_active(&service->sweep) || service->idle_tasks.length > MAX_IDLE_TASKS)
        timer_start(service->loop, &service->sweep, 0);
}

void tasks_init(struct service *service)
{
    service->tasks = text_table_new();
    service->sweep.fire = sweep;
}

void tasks_clear(struct service *service)
{
    g_list_free_full(g_hash_table_get_values(service->tasks), (GDestroyNotify)free_task);
    g_hash_table_destroy(service->tasks);
    timer_stop(service->loop, &service->sweep);
}

/* Loading */

void task_adopt(struct task *task, json_t *election)
{
    json_decref(task->election);
    task->election = election;
    const char *status = json_text_at(task_document(task), "status");
    task->status = strcmp(status, "scheduled") == 0 ? TASK_SCHEDULED
                   : strcmp(status, "started") == 0 ? TASK_STARTED
                                                    : TASK_COMPLETE;
    terms_read(task_document(task), &task->terms, NULL); /* it was checked at creation */
}

static json_t *parse_column(sqlite3_stmt *row, int column)
{
    const char *text = column_text(row, column);
    return json_loads(text, JSON_ALLOW_NUL, NULL);
}

static json_t *read_election(struct database *database, const char *id, struct caucus_error *error)
{
    fail(error, CAUCUS_NOT_FOUND, "Task not found.");
    json_t *election = NULL;
    sqlite3_stmt *row = database_query(
        database, "SELECT task, subject_spec, evaluation_spec FROM tasks WHERE id = ?", "t", id);
    while (database_row(database, row)) {
        election = json_pack("{s:o, s:o, s:o}", "task", parse_column(row, 0), "subject_spec",
                             parse_column(row, 1), "evaluation_spec", parse_column(row, 2));
        if (!election)
            fail(error, CAUCUS_STORAGE, "the stored task %s is damaged", id);
    }
    return election;
}

static void read_voters(struct task *task, struct database *database)
{
    const json_t *ids = json_object_get(task_document(task), "org_ids");
    for (size_t i = 0; i < json_array_size(ids); i++)
        g_hash_table_add(task->voters, g_string_chunk_insert(
                                           task->names, json_string_value(json_array_get(ids, i))));
    sqlite3_stmt *row = database_query(
        database, "SELECT voter, qualified FROM votes WHERE task_id = ?", "t", task->id);
    while (database_row(database, row)) {
        g_hash_table_insert(task->voted, g_string_chunk_insert(task->names, column_text(row, 0)),
                            NULL);
        task->stored.cast++;
        task->stored.qualified += sqlite3_column_int(row, 1) != 0;
    }
    task->promised = task->stored;
}

static struct task *load(struct service *service, const char *id, struct caucus_error *error)
{
    struct database *database = storage_peek(service->storage);
    json_t *election = read_election(database, id, error);
    struct task *task = NULL;
    if (election) {
        task = g_new(struct task, 1);
        *task = (struct task){service, .voters = text_table_new(), .voted = text_table_new(),
                              .names = g_string_chunk_new(256), .failures = json_object()};
        task->id = g_string_chunk_insert(task->names, id);
        g_hash_table_insert(service->tasks, (char *)task->id, task);
        task_adopt(task, election);
        read_voters(task, database);
    }
    if (database_failed(database, error))
        g_clear_pointer(&task, free_task);
    if (!task && error->code != CAUCUS_NOT_FOUND && log_quota_allows(&service->failures))
        log_write(service->log, CAUCUS_ERROR, NULL, "cannot read a task: %s", error->message);
    return task;
}

struct task *task_open(struct service *service, const char *id, struct caucus_error *error)
{
    struct task *task = g_hash_table_lookup(service->tasks, id);
    if (!task)
        task = load(service, id, error);
    return task ? task_hold(task) : NULL;
}

/* Looking at one */

bool task_readable_by(const struct task *task, const char *subject)
{
    const json_t *spec = json_object_get(task->election, "subject_spec");
    return !subject || task->terms.voters == 0 || g_hash_table_contains(task->voters, subject) ||
           json_object_get(json_object_get(spec, "voting_options_map"), subject) ||
           strcmp(json_text_at(task_document(task), "created_by_subject_id"), subject) == 0;
}

void task_note_hook(struct task *task, enum hook_kind kind, const struct call_result *result)
{
    struct service *service = task->service;
    const char *function = hook_function(kind);
    if (!result->error || result->error->code == CAUCUS_CANCELLED) {
        json_object_del(task->failures, function);
        return;
    }
    service->counts.hook_failures++;
    const char *id = hook_id(task->election, kind), *why = result->error->message;
    const json_t *previous = json_object_get(task->failures, function);
    json_int_t attempts = json_integer_value(json_object_get(previous, "attempts")) + 1;
    json_object_set_new(task->failures, function,
                        json_pack("{s:s, s:o, s:I, s:s}", "hook", id, "error",
                                  json_lossy_string(why), "attempts", attempts, "at",
                                  clock_format(clock_wall()).text));

    g_autofree char *message =
        g_strdup_printf("the %s hook %s failed for %s: %s", function, id, task->id, why);
    if ((attempts & (attempts - 1)) == 0 && log_quota_allows(&service->failures)) /* ever rarer */
        log_emit(service->log,
                 (struct caucus_log_record){CAUCUS_ERROR, NULL, message, result->traceback});
    if (service->settings->hook_failed)
        service->settings->hook_failed(service->settings->context, message);
}
