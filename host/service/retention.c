/* --keep: deletes each task, with its votes, some time after it is complete. */
#include <math.h>

#include "core/clock.h"
#include "service/records.h"
#include "service/task.h"

/* Votes that are being written wait for the batch. */
enum { TASKS_PER_BATCH = 50 };

struct clearance {
    struct chore chore;
    struct service *service;
    struct timestamp before;
    GPtrArray *ids;
};

static void delete_tasks(struct chore *chore, struct database *database)
{
    const struct clearance *clearance = OWNER(chore, struct clearance, chore);
    sqlite3_stmt *row = database_query(
        database, "SELECT id FROM tasks WHERE status = 'complete' AND evaluated_at < ? LIMIT ?",
        "ti", clearance->before.text, (int64_t)TASKS_PER_BATCH);
    while (database_row(database, row))
        g_ptr_array_add(clearance->ids, g_strdup(column_text(row, 0)));
    for (unsigned i = 0; i < clearance->ids->len; i++) {
        const char *id = clearance->ids->pdata[i];
        if (!database_run(database, "DELETE FROM votes WHERE task_id = ?", "t", id) ||
            !database_run(database, "DELETE FROM tasks WHERE id = ?", "t", id))
            return;
    }
}

static void on_deleted(struct chore *chore, const struct caucus_error *error)
{
    g_autofree struct clearance *clearance = OWNER(chore, struct clearance, chore);
    g_autoptr(GPtrArray) ids = clearance->ids;
    struct service *service = clearance->service;
    for (unsigned i = 0; !error && i < ids->len; i++) {
        log_write(service->log, CAUCUS_INFO, nullptr, "%s is deleted (--keep)",
                  (const char *)ids->pdata[i]);
        task_forget(service, ids->pdata[i]);
    }
    bool more = !error && ids->len == TASKS_PER_BATCH;
    if (!service->stopping)
        timer_start(service->loop, &service->retention,
                    more ? 0 : fmin(service->settings->keep_seconds, MINUTE));
}

static void clear(struct timer *timer)
{
    struct service *service = OWNER(timer, struct service, retention);
    struct clearance *clearance = g_new(struct clearance, 1);
    *clearance = (struct clearance){
        {.work = delete_tasks, .done = on_deleted},
        service,
        clock_format(fmax(clock_wall() - service->settings->keep_seconds, 0)),
        g_ptr_array_new_with_free_func(g_free),
    };
    storage_write(service->storage, &clearance->chore);
}

void retention_start(struct service *service)
{
    service->retention.fire = clear;
    if (service->settings->keep_seconds > 0)
        timer_start(service->loop, &service->retention, 0);
}
