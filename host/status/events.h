/* events.h: the latest records of the log, for the page. Safe from any thread. */
#pragma once

#include <jansson.h>

#include "core/log.h"
#include "core/survey.h"

struct events;

/* Before any other thread logs. `log` owns the result. */
struct events *events_new(struct log *log);

/* Lists of {time, level, agent, message}, newest first: {all, problems}. Warnings and errors are
 * kept apart so that routine lines do not push them out. With `search`, only those that hold it. */
json_t *events_list(struct events *events, const char *search);
void events_describe(struct events *events, struct survey *survey);
