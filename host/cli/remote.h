/* remote.h: a voting service, for commands that ask one thing at a time. */
#pragma once

#include "cli/cli.h"
#include "voting/client.h"

/* How long a command keeps trying through an outage. */
#define REMOTE_SECONDS "10"

/* client_ask, waited for. The caller owns the answer; nullptr on failure. */
json_t *remote_ask(const struct invocation *invocation, const struct question *question,
                   double timeout, struct caucus_error *error);
/* The first argument, if it can be a task's id. Otherwise nullptr, having said so. */
const char *remote_task_id(const struct invocation *invocation);
