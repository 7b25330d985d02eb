/* describe.h: deliberation, as the status server shows it. */
#pragma once

#include "deliberation/member.h"

enum task_outcome {
    TASK_ANSWERED,
    TASK_SKIPPED,
    TASK_FAILED,
    TASK_DUPLICATE,
    TASK_MALFORMED,
    TASK_OUTCOMES,
};

/* A worker has metrics, and follows the orchestrator's events, from its first member on. */
void record_member(struct member *member);
void record_acceptance(struct member *member, const char *job, const json_t *manifest);
void record_beginning(const struct assignment *assignment);
/* For a task whose outcome has been sent. */
void record_end(const struct assignment *assignment);
/* For any other. */
void record_outcome(struct member *member, enum task_outcome outcome);

void describe_deliberations(struct worker *worker, struct survey *survey);
void describe_member(struct agent *agent, struct survey *survey);
