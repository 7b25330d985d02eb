#include "service/progress.h"

#include <math.h>

#include "core/backoff.h"
#include "core/clock.h"
#include "core/json.h"
#include "service/count.h"
#include "service/records.h"

/* A hook's fix should take effect soon after it is saved. */
constexpr struct backoff BACKOFF_STEP = {0.25, 5};

/* Alarms. They are small, so that tasks which wait need not stay in memory. */

struct alarm {
    struct service *service;
    char *task_id;
    double due;
    struct timer timer;
};

static void free_alarm(void *data)
{
    struct alarm *alarm = data;
    timer_stop(alarm->service->loop, &alarm->timer);
    g_free(alarm->task_id);
    g_free(alarm);
}

/* Timers run on the steady clock, so a long one looks at the wall clock now and then. */
static void wind(struct alarm *alarm)
{
    timer_start(alarm->service->loop, &alarm->timer, fmin(alarm->due - clock_wall(), MINUTE));
}

static void ring(struct timer *timer)
{
    struct alarm *alarm = OWNER(timer, struct alarm, timer);
    struct service *service = alarm->service;
    if (clock_wall() < alarm->due) {
        wind(alarm);
        return;
    }
    struct caucus_error why;
    struct task *task = task_open(service, alarm->task_id, &why);
    if (!task) {
        timer_start(service->loop, timer, BACKOFF_STEP.most);
        return;
    }
    g_hash_table_remove(service->alarms, task->id);
    progress_advance(task);
    task_release(task);
}

void progress_set_alarm(struct service *service, const char *task_id, double due)
{
    struct alarm *alarm = g_hash_table_lookup(service->alarms, task_id);
    if (isinf(due) || service->stopping) {
        g_hash_table_remove(service->alarms, task_id);
    } else if (!alarm || alarm->due != due) {
        alarm = g_new(struct alarm, 1);
        *alarm = (struct alarm){service, g_strdup(task_id), due, .timer.fire = ring};
        g_hash_table_replace(service->alarms, alarm->task_id, alarm);
        wind(alarm);
    }
}

bool progress_resume(struct service *service, struct caucus_error *error)
{
    service->alarms = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, free_alarm);
    struct database *database = storage_peek(service->storage);
    sqlite3_stmt *row = database_query(database, "SELECT id, due FROM tasks WHERE " HAS_ALARM, "");
    while (database_row(database, row))
        progress_set_alarm(service, column_text(row, 0), sqlite3_column_double(row, 1));
    return !database_failed(database, error);
}

/* Steps. The task is held from begin_step to end_step. */

static void begin_step(struct task *task)
{
    task_hold(task)->moving = true;
}

static void end_step(struct timer *timer)
{
    struct task *task = OWNER(timer, struct task, retry);
    task->moving = false;
    progress_advance(task);
    task_release(task);
}

static void try_again(struct task *task)
{
    task->retry.fire = end_step;
    if (!task->service->stopping)
        timer_start(task->service->loop, &task->retry,
                    backoff_delay(BACKOFF_STEP, ++task->attempts));
}

/* What a step writes. */
struct change {
    struct chore chore;
    struct task *task;
    json_t *election;
    struct letter letter;
    char *document, *report; /* the second only at completion */
    const char *status, *started_at;
    struct timestamp evaluated_at;
    double due;
};

static void write_change(struct chore *chore, struct database *database)
{
    const struct change *change = OWNER(chore, struct change, chore);
    if (database_run(database,
                     "UPDATE tasks SET status = ?, started_at = ?, due = ?, task = ?,"
                     " evaluated_at = coalesce(?, evaluated_at), report = coalesce(?, report) "
                     "WHERE id = ?",
                     "ttdtttt", change->status, change->started_at, change->due, change->document,
                     change->report ? change->evaluated_at.text : nullptr, change->report,
                     change->task->id))
        outbox_store(change->task->service->outbox, database, &change->letter);
}

static void on_written(struct chore *chore, const struct caucus_error *error)
{
    g_autofree struct change *change = OWNER(chore, struct change, chore);
    struct task *task = change->task;
    if (error) {
        try_again(task);
    } else {
        log_write(task->service->log, CAUCUS_INFO, nullptr, "%s is %s", task->id, change->status);
        task_adopt(task, json_incref(change->election));
        if (change->report)
            record_completion(task->service, task->id, change->report);
        else
            record_task(task->service, task->election, task->id);
        task->attempts = 0;
        service_announce(task->service, &change->letter);
        end_step(&task->retry);
    }
    json_decref(change->election);
    letter_clear(&change->letter);
    g_free(change->document);
    g_free(change->report);
}

/* Takes what `fields` points to. */
static void commit(struct task *task, struct change fields)
{
    struct change *change = g_memdup2(&fields, sizeof fields);
    const json_t *document = json_object_get(change->election, "task");
    change->chore = (struct chore){.work = write_change, .done = on_written};
    change->task = task;
    change->document = json_to_text(document);
    change->status = json_text_at(document, "status");
    change->started_at = json_text_at(document, "started_at");
    storage_write(task->service->storage, &change->chore);
}

/* Takes `fields`, which it lays over the task. */
static json_t *election_with(const json_t *election, json_t *fields)
{
    json_t *copy = json_copy((json_t *)election); /* copying only reads */
    json_t *task = json_copy(json_object_get(election, "task"));
    json_object_update_new(task, fields);
    json_object_set_new(copy, "task", task);
    return copy;
}

/* Starting */

json_t *election_started(const json_t *election, json_t *custom_data)
{
    return election_with(election,
                         json_pack("{s:s, s:s, s:O}", "status", "started", "started_at",
                                   clock_format(clock_wall()).text, "custom_data", custom_data));
}

static void on_invitation(void *context, const struct call_result *result)
{
    struct task *task = context;
    task->invitation = nullptr;
    task_note_hook(task, HOOK_INVITE, result);
    if (result->error) {
        try_again(task);
        return;
    }
    json_t *election = election_started(task->election, result->value);
    struct terms terms;
    terms_read(json_object_get(election, "task"), &terms, nullptr);
    commit(task, (struct change){.election = election,
                                 .letter = letter_of_invitation(election),
                                 .due = terms.deadline});
}

static void start(struct task *task)
{
    struct service *service = task->service;
    begin_step(task);
    if (!hook_id(task->election, HOOK_INVITE)) {
        json_auto_t *nothing = json_object();
        on_invitation(task, &(struct call_result){.value = nothing});
        return;
    }
    struct caucus_error why;
    struct hook_request request = {HOOK_INVITE, .election = task->election};
    task->invitation =
        hook_call(service->worker, &service->hooks, &request, on_invitation, task, &why);
    if (!task->invitation)
        on_invitation(task, &(struct call_result){.error = &why});
}

/* Completing */

static void on_counted(void *context, struct count_outcome *outcome)
{
    struct task *task = context;
    task->count = nullptr;
    for (enum hook_kind kind = HOOK_COUNT; kind < HOOK_KINDS; kind++)
        task_note_hook(task, kind,
                       kind == outcome->failed ? &outcome->failure : &(struct call_result){});
    if (!outcome->report) {
        try_again(task);
        return;
    }
    json_t *election = election_with(task->election, json_pack("{s:s}", "status", "complete"));
    commit(task, (struct change){.election = election,
                                 .letter = {.channels = g_steal_pointer(&outcome->letter.channels),
                                            .message = g_steal_pointer(&outcome->letter.message)},
                                 .report = g_steal_pointer(&outcome->report),
                                 .evaluated_at = outcome->evaluated_at,
                                 .due = INFINITY});
}

/* A vote that arrived before the deadline counts, however long its check takes. */
static void close_if_due(struct task *task)
{
    bool fulfilled = terms_fulfilled(&task->terms, task->stored.qualified, task->stored.cast);
    task->closed |= fulfilled || clock_wall() >= task->terms.deadline;
    progress_set_alarm(task->service, task->id, task->closed ? INFINITY : task->terms.deadline);
    if (fulfilled || (task->closed && task->ballots == 0)) {
        begin_step(task);
        task->count = count_begin(task, on_counted, task);
    }
}

static void on_recalled(struct recall *recall, const struct caucus_error *error)
{
    struct task *task = OWNER(recall, struct task, recall);
    if (error)
        try_again(task);
    else
        end_step(&task->retry);
}

static void recall(struct task *task)
{
    begin_step(task);
    task->recall.done = on_recalled;
    task_recall_votes(task, &task->recall);
}

void progress_advance(struct task *task)
{
    if (task->moving || task->service->stopping)
        return;
    switch (task->status) {
    case TASK_SCHEDULED:
        if (clock_wall() >= task->terms.start)
            start(task);
        else
            progress_set_alarm(task->service, task->id, task->terms.start);
        break;
    case TASK_STARTED: (task->voted ? close_if_due : recall)(task); break;
    case TASK_COMPLETE: break;
    }
}

void service_close_task(struct service *service, const char *task_id)
{
    struct caucus_error why;
    struct task *task = task_open(service, task_id, &why);
    if (!task)
        return;
    task->closed = true;
    progress_advance(task);
    task_release(task);
}

void progress_stop(struct service *service)
{
    g_hash_table_remove_all(service->alarms);
    GHashTableIter each;
    g_hash_table_iter_init(&each, service->tasks);
    for (void *value; g_hash_table_iter_next(&each, nullptr, &value);) {
        struct task *task = value;
        hook_cancel(g_steal_pointer(&task->invitation));
        count_abandon(g_steal_pointer(&task->count));
        timer_stop(service->loop, &task->retry);
    }
}
