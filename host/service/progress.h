/* progress.h: moves tasks from scheduled to started to complete. A step is one transaction, and is
 * tried until it is committed, so after a crash it is simply taken again. */
#pragma once

#include "service/task.h"

/* Sets an alarm for each stored task that has something ahead of it. */
bool progress_resume(struct service *service, struct caucus_error *error);
/* Abandons the steps that are not being written yet, and takes no more. */
void progress_stop(struct service *service);

/* Has the task looked at when the wall clock reads `due`; with INFINITY, never. */
void progress_set_alarm(struct service *service, const char *task_id, double due);
/* Takes the task's next step, if it is due. */
void progress_advance(struct task *task);

/* A copy of a scheduled election that has started now. The caller owns it. */
json_t *election_started(const json_t *election, json_t *custom_data);
