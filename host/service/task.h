/* task.h: a stored task, in memory while it is in use. The database is the truth: `status` and the
 * counts of stored votes move only after a commit. */
#pragma once

#include "service/office.h"
#include "service/terms.h"

enum task_status { TASK_SCHEDULED, TASK_STARTED, TASK_COMPLETE };

struct turnout {
    unsigned cast, qualified;
};

/* Lives inside its owner, which holds the task until `done`. Set that and zero the rest. */
struct recall {
    void (*done)(struct recall *recall, const struct caucus_error *error);
    GList link;
};

struct task {
    struct service *service;
    char *id;
    json_t *election; /* see form_election; replaced, never changed */
    enum task_status status;
    struct terms terms;
    GHashTable *voters; /* the ids in org_ids */

    /* intake.c, from task_recall_votes on */
    GHashTable *voted; /* from an id to its ballot under way, or to nullptr once that is stored */
    GStringChunk *names;
    GQueue recalls;                  /* which wait for `voted` */
    struct turnout stored, promised; /* the second includes votes that are being written */
    unsigned ballots;                /* under way */

    /* progress.c */
    bool moving; /* it is being started or counted, or waits to try again */
    bool closed; /* takes no more votes */
    struct recall recall;
    struct hook_call *invitation;
    struct count *count;
    unsigned attempts;
    struct timer retry;
    json_t *failures; /* by hook function: the latest of each that has not recovered */

    unsigned holders;
    bool deleted;
    double released_at;
    GList link;
};

void tasks_init(struct service *service);
/* Frees them all, held or not. */
void tasks_clear(struct service *service);

/* The caller holds it until task_release. nullptr with CAUCUS_NOT_FOUND or a storage error. */
struct task *task_open(struct service *service, const char *id, struct caucus_error *error);
struct task *task_hold(struct task *task);
void task_release(struct task *task);
/* For one that has been deleted. It goes once nobody holds it. */
void task_forget(struct service *service, const char *id);
/* Reads who has voted, unless `voted` has that. `done` runs at once, except when there are many to
 * read: then later, in the order of asking. */
void task_recall_votes(struct task *task, struct recall *recall);
/* Whether it and its votes are few enough to be read on the loop. */
bool task_is_small(const struct task *task);
/* Takes `election`, which has just been committed. */
void task_adopt(struct task *task, json_t *election);

static inline json_t *task_document(const struct task *task)
{
    return json_object_get(task->election, "task");
}

/* `subject` is nullptr if the service has no tokens. */
bool task_readable_by(const struct task *task, const char *subject);

/* Shows a hook's failure in the log and the bundle; with no `result->error`, withdraws it. */
void task_note_hook(struct task *task, enum hook_kind kind, const struct call_result *result);
