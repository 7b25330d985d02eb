/* The routes that read one task. */
#include "core/json.h"
#include "service/records.h"
#include "service/task.h"

typedef void appender(GString *out, struct database *database, const char *task_id, bool brief);

struct reading {
    struct chore chore;
    struct task *task;
    struct asker asker;
    appender *append;
    GString *text;
};

/* nullptr once it has refused, with upstream's words for a task that is missing. */
static struct task *open_for(struct service *service, const char *task_id,
                             const struct asker *asker, const char *missing)
{
    struct caucus_error why;
    struct task *task = task_open(service, task_id, &why);
    if (task && task_readable_by(task, asker->subject))
        return task;
    if (task) {
        asker_refuse(asker, STATUS_FORBIDDEN, "Only those in a private task may read it.");
        task_release(task);
    } else if (why.code == CAUCUS_NOT_FOUND) {
        asker_refuse(asker, STATUS_REFUSED, "%s", missing);
    } else {
        asker_apologise(asker, &why);
    }
    return nullptr;
}

static void answer_field(struct task *task, const char *field, const char *as,
                         const struct asker *asker)
{
    if (!task)
        return;
    asker_answer(asker, STATUS_OK,
                 json_pack("{s:O}", as, json_object_get(task_document(task), field)));
    task_release(task);
}

void reading_status(struct service *service, const char *task_id, struct asker asker)
{
    answer_field(open_for(service, task_id, &asker, "Error fetching status: Task not found."),
                 "status", "status", &asker);
}

void reading_streaming(struct service *service, const char *task_id, struct asker asker)
{
    answer_field(
        open_for(service, task_id, &asker, "Error checking live streaming: Task not found."),
        "enable_live_streaming", "enabled", &asker);
}

static void read_text(struct chore *chore, struct database *database)
{
    struct reading *reading = OWNER(chore, struct reading, chore);
    reading->append(reading->text, database, reading->task->id, reading->asker.brief);
}

static void on_read(struct chore *chore, const struct caucus_error *error)
{
    g_autofree struct reading *reading = OWNER(chore, struct reading, chore);
    g_autoptr(GString) text = reading->text;
    const json_t *failures = reading->task->failures;
    if (error) {
        asker_apologise(&reading->asker, error);
    } else if (text->len == 0) { /* it has just been deleted */
        asker_refuse(&reading->asker, STATUS_REFUSED, "Task not found.");
    } else {
        if (reading->append == records_append_bundle && json_object_size(failures) > 0) {
            records_reopen_object(text, "hook_failures");
            json_write(text, failures);
            g_string_append_c(text, '}');
        }
        reading->asker.answer(reading->asker.context, STATUS_OK, g_steal_pointer(&text));
    }
    task_release(reading->task);
}

static void answer_text(struct task *task, appender *append, const struct asker *asker)
{
    if (!task)
        return;
    struct reading *reading = g_new(struct reading, 1);
    *reading = (struct reading){
        {.work = read_text, .done = on_read}, task, *asker, append, g_string_sized_new(4000)};
    bool lists_votes = append == records_append_bundle || task->status == TASK_COMPLETE;
    if (lists_votes && !task_is_small(task))
        storage_read(task->service->storage, &reading->chore);
    else
        storage_read_now(task->service->storage, &reading->chore);
}

void service_read_report(struct service *service, const char *task_id, struct asker asker)
{
    answer_text(open_for(service, task_id, &asker, "Error fetching report: Task not found."),
                records_append_report, &asker);
}

void reading_bundle(struct service *service, const char *task_id, struct asker asker)
{
    answer_text(open_for(service, task_id, &asker,
                         "Error fetching full task data: Incomplete task data found."),
                records_append_bundle, &asker);
}
