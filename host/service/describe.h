/* describe.h: what the service counts, and tells the status page. */
#pragma once

#include <jansson.h>

#include "core/survey.h"
#include "core/worker.h"

struct service;

struct service_counts {
    uint64_t created, completed;
    uint64_t qualified, disqualified, refused;
    uint64_t hook_failures, drops;
    struct histogram to_store;
};

void describe_service(struct resident *resident, struct survey *survey);

/* With --status, these keep what the page will show. `report` is JSON text. */
void record_task(struct service *service, const json_t *election, const char *task_id);
void record_completion(struct service *service, const char *task_id, const char *report);
