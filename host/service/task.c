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
    g_clear_pointer(&task->voted, g_hash_table_destroy);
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
    if (task->deleted) {
        free_task(task);
        return;
    }
    task->released_at = clock_steady();
    list_append(&service->idle_tasks, &task->link, task);
    if (!timer_active(&service->sweep) || service->idle_tasks.length > MAX_IDLE_TASKS)
        timer_start(service->loop, &service->sweep, 0);
}

void task_forget(struct service *service, const char *id)
{
    struct task *task = g_hash_table_lookup(service->tasks, id);
    if (!task)
        return;
    task_hold(task)->deleted = true;
    task_release(task);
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
    bool first = !task->election;
    json_decref(task->election);
    task->election = election;
    const char *status = json_text_at(task_document(task), "status");
    task->status = strcmp(status, "scheduled") == 0 ? TASK_SCHEDULED
                   : strcmp(status, "started") == 0 ? TASK_STARTED
                                                    : TASK_COMPLETE;
    if (first || task->status == TASK_STARTED)                  /* only its start changes them */
        terms_read(task_document(task), &task->terms, nullptr); /* it was checked at creation */
}

static bool storage_failed(struct service *service, struct caucus_error *error)
{
    if (!database_failed(storage_peek(service->storage), error))
        return false;
    if (log_quota_allows(&service->failures))
        log_write(service->log, CAUCUS_ERROR, nullptr, "cannot read a task: %s", error->message);
    return true;
}

bool task_recall_votes(struct task *task, struct caucus_error *error)
{
    if (task->voted)
        return true;
    g_autoptr(GHashTable) voted = text_table_new();
    struct turnout turnout = {};
    struct database *database = storage_peek(task->service->storage);
    sqlite3_stmt *row = database_query(
        database, "SELECT voter, qualified FROM votes WHERE task_id = ?", "t", task->id);
    while (database_row(database, row)) {
        g_hash_table_insert(voted, g_string_chunk_insert(task->names, column_text(row, 0)),
                            nullptr);
        turnout.cast++;
        turnout.qualified += sqlite3_column_int(row, 1) != 0;
    }
    if (storage_failed(task->service, error))
        return false;
    task->voted = g_steal_pointer(&voted);
    task->promised = task->stored = turnout;
    return true;
}

static struct task *load(struct service *service, const char *id, struct caucus_error *error)
{
    json_auto_t *election = records_election(storage_peek(service->storage), id, error);
    if (storage_failed(service, error) || !election)
        return nullptr;
    struct task *task = g_new(struct task, 1);
    *task = (struct task){service, .voters = text_table_new(), .names = g_string_chunk_new(256),
                          .failures = json_object()};
    task->id = g_string_chunk_insert(task->names, id);
    g_hash_table_insert(service->tasks, (char *)task->id, task);
    task_adopt(task, json_incref(election));
    const json_t *ids = json_object_get(task_document(task), "org_ids");
    for (size_t i = 0; i < json_array_size(ids); i++) /* every later election shares this list */
        g_hash_table_add(task->voters, (char *)json_string_value(json_array_get(ids, i)));
    if (task->status != TASK_COMPLETE && !task_recall_votes(task, error))
        g_clear_pointer(&task, free_task);
    return task;
}

struct task *task_open(struct service *service, const char *id, struct caucus_error *error)
{
    struct task *task = g_hash_table_lookup(service->tasks, id);
    if (!task)
        task = load(service, id, error);
    return task ? task_hold(task) : nullptr;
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
                 (struct caucus_log_record){CAUCUS_ERROR, nullptr, message, result->traceback});
    if (service->settings->hook_failed)
        service->settings->hook_failed(service->settings->context, message);
}
