#include "service/task.h"

#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "service/records.h"

enum { MAX_IDLE_TASKS = 1024, IDLE_SECONDS = 10 * MINUTE };
/* So many votes, voters or options are read in about a millisecond. */
enum { FEW = 1000 };

/* Holding and forgetting */

static void free_task(struct task *task)
{
    struct service *service = task->service;
    list_remove(&service->idle_tasks, &task->link);
    g_hash_table_remove(service->tasks, task->id);
    g_hash_table_destroy(task->voters);
    g_clear_pointer(&task->voted, g_hash_table_destroy);
    g_clear_pointer(&task->names, g_string_chunk_free);
    g_free(task->id);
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

/* Who has voted, as it is read. */
struct roll {
    struct chore chore;
    struct task *task;
    int64_t most;
    GHashTable *voted;
    GStringChunk *names;
    struct turnout turnout;
};

static void read_roll(struct chore *chore, struct database *database)
{
    struct roll *roll = OWNER(chore, struct roll, chore);
    sqlite3_stmt *row =
        database_query(database, "SELECT voter, qualified FROM votes WHERE task_id = ? LIMIT ?",
                       "ti", roll->task->id, roll->most);
    while (database_row(database, row)) {
        g_hash_table_insert(roll->voted, g_string_chunk_insert(roll->names, column_text(row, 0)),
                            nullptr);
        roll->turnout.cast++;
        roll->turnout.qualified += sqlite3_column_int(row, 1) != 0;
    }
}

static void on_roll_read(struct chore *chore, const struct caucus_error *error);

static struct chore *roll_new(struct task *task, int64_t most)
{
    struct roll *roll = g_new(struct roll, 1);
    *roll = (struct roll){{.work = read_roll, .done = on_roll_read},
                          task_hold(task),
                          most,
                          text_table_new(),
                          .names = g_string_chunk_new(256)};
    return &roll->chore;
}

static void on_roll_read(struct chore *chore, const struct caucus_error *error)
{
    g_autofree struct roll *roll = OWNER(chore, struct roll, chore);
    struct task *task = roll->task;
    if (error || roll->turnout.cast == roll->most) {
        g_hash_table_destroy(roll->voted);
        g_string_chunk_free(roll->names);
    } else {
        task->voted = roll->voted;
        task->names = roll->names;
        task->promised = task->stored = roll->turnout;
    }
    if (error || task->voted) {
        GQueue answered = task->recalls; /* one may ask again */
        g_queue_init(&task->recalls);
        for (struct recall *recall; (recall = list_shift(&answered));)
            recall->done(recall, error);
    } else {
        storage_read(task->service->storage, roll_new(task, INT64_MAX));
    }
    task_release(task);
}

void task_recall_votes(struct task *task, struct recall *recall)
{
    if (task->voted) {
        recall->done(recall, nullptr);
        return;
    }
    list_append(&task->recalls, &recall->link, recall);
    if (task->recalls.length == 1)
        storage_read_now(task->service->storage, roll_new(task, FEW + 1));
}

static struct task *load(struct service *service, const char *id, struct caucus_error *error)
{
    json_auto_t *election = records_election(storage_peek(service->storage), id, error);
    if (storage_failed(service, error) || !election)
        return nullptr;
    struct task *task = g_new(struct task, 1);
    *task =
        (struct task){service, g_strdup(id), .voters = text_table_new(), .failures = json_object()};
    g_hash_table_insert(service->tasks, task->id, task);
    task_adopt(task, json_incref(election));
    const json_t *ids = json_object_get(task_document(task), "org_ids");
    for (size_t i = 0; i < json_array_size(ids); i++) /* every later election shares this list */
        g_hash_table_add(task->voters, (char *)json_string_value(json_array_get(ids, i)));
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

static const json_t *options_of(const struct task *task)
{
    return json_object_get(json_object_get(task->election, "subject_spec"), "voting_options_map");
}

bool task_is_small(const struct task *task)
{
    return task->voted && task->stored.cast <= FEW && task->terms.voters <= FEW &&
           json_object_size(options_of(task)) <= FEW;
}

bool task_readable_by(const struct task *task, const char *subject)
{
    return !subject || task->terms.voters == 0 || g_hash_table_contains(task->voters, subject) ||
           json_object_get(options_of(task), subject) ||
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
