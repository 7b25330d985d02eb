/* records.h: voting's rows in the journal. Failures are left for database_failed. */
#pragma once

#include "core/clock.h"
#include "voting/election.h"

/* How long a finished election is remembered, which is longer than a task is waited for. */
enum { RETENTION_SECONDS = 35 * DAY };

/* Fills in the voter's number and times, adding its row if it has none. */
void records_enrol(struct database *database, struct voter *voter, int64_t agent,
                   const char *service);
void records_write_voter(struct database *database, const struct voter *voter);

/* Whether the agent has a ballot, for any service, that has not settled. */
bool records_have_ballot(struct database *database, int64_t agent);
/* A service that is spelt otherwise is another service, so the user must hear what waits there. */
void records_warn_of_other_services(struct database *database, const struct voter *voter);
/* Creates the voter's unfinished elections, without advancing them. */
void records_restore(struct database *database, struct voter *voter);
void records_write_election(struct database *database, struct election *election);
bool records_finished(struct database *database, const struct voter *voter, const char *task_id);

/* Deletes finished elections past their retention, a few at a time, now and every few hours.
 * The journal must be open. Ignores a repeat. */
void pruning_start(struct worker *worker);
