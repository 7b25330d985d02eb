/* voting.h: what the rest of the program may ask of voting. All on the agent's worker. */
#pragma once

#include "core/agent.h"
#include "core/capability.h"
#include "voting/client.h"

extern const struct capability voting_capability;

/* For requests with the agent's token. Lasts as long as the worker. */
const struct client *voting_client(struct agent *agent);
/* Hands the agent a message, as a bus would. */
void voting_deliver(struct agent *agent, const char *message, size_t length);

/* Each of the next three returns a wait, which calls `done` once, later, and is valid until then;
 * or nullptr, with `error`. Cancel a wait before its agent is freed. */
struct voting_wait;

typedef void voting_done(void *context, json_t *answer, const struct caucus_error *error);

/* Has on_result called when the task completes. Answers true once that is in the journal, or false
 * if the agent has had that result already. */
struct voting_wait *voting_watch(struct agent *agent, const char *task_id, voting_done *done,
                                 void *context, struct caucus_error *error);
/* Casts `ballot`, which it copies, as if choose had returned it. Answers with on_vote's outcome;
 * a duplicate or a refusal is an error. */
struct voting_wait *voting_submit(struct agent *agent, const char *task_id, const char *ballot,
                                  voting_done *done, void *context, struct caucus_error *error);
/* Answers with the report. Journals nothing. */
struct voting_wait *voting_await_result(struct agent *agent, const char *task_id, voting_done *done,
                                        void *context, struct caucus_error *error);
/* The watch or the vote goes on. Accepts nullptr. */
void voting_wait_cancel(struct voting_wait *wait);
