/* rehearsal.h: a script on its own, with no service: what `check`, `try` and tests have in common.
 * An invitation here is a whole message, as a bus would carry it, and its caller owns it. */
#pragma once

#include "core/agent.h"
#include "voting/notice.h"

#define REHEARSAL_AGENT "agent-a"
#define REHEARSAL_TASK "task_rehearsal"

/* Loads the script as a bare agent of the host's first worker, which owns it. `settings` may be
 * nullptr. Not while the host runs. */
struct agent *rehearsal_load(struct caucus_host *host, const char *path, const char *id,
                             json_t *settings, struct caucus_error *error);

/* To a peer election, from a plan as task_for_peers takes it. The plan may be nullptr, and may also
 * have "task_id" and "custom". The peers are `id` and two others. */
json_t *rehearsal_plan_invitation(const json_t *plan, const char *id, struct caucus_error *error);
/* From an invitation, or from a task as it is sent to the service. */
json_t *rehearsal_invitation(json_t *document, struct caucus_error *error);
/* The same, from a file of JSON. */
json_t *rehearsal_read_invitation(const char *path, struct caucus_error *error);

/* Adds whatever the object `report` lacks to be the result of `invitation`; with nullptr, of the
 * plain election of `id`. Returns its task's id, borrowed from it; nullptr if its task is no
 * object. */
json_t *rehearsal_complete_report(json_t *report, json_t *invitation, const char *id, double wall);

/* Calls choose as an election would; `done` then passes the result to ballot_from_result. nullptr
 * if the script has no choose. */
struct call *rehearsal_choose(struct agent *agent, const struct notice *invitation, call_done *done,
                              void *context, struct caucus_error *error);
