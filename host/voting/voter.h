/* voter.h: voting's own structures, for the files of this folder.
 *
 * A worker has one station, with the connections. Under it is an account for each token, since
 * tokens may be allowed to see different things, and under that a voter for each agent. */
#pragma once

#include "core/agent.h"
#include "core/journal.h"
#include "net/bus.h"
#include "voting/describe.h"
#include "voting/message.h"
#include "voting/phase.h"
#include "voting/polls.h"

struct election;

enum { REDIS, NATS, BUSES };

struct station {
    struct worker *worker;
    struct journal *journal; /* nullptr until a voter is enrolled */
    struct http_client *votes, *others;
    struct bus *buses[BUSES]; /* nullptr if not configured */
    GHashTable *accounts;     /* by token, or "" */
    struct log_quota junk, delays;
    bool lookup_refused; /* and the log has said so */

    struct message_pool messages;
    GQueue mail; /* the voters with unread messages, who take turns */
    struct job read_mail;
    struct timer mail_pause;
    size_t dropped; /* since the last report of it */
    char *drop_reason;
    struct timer report_drops;
    struct voting_counts counts;
};

struct account {
    struct station *station;
    char *token;
    struct client client;
    struct polls *polls;
    GHashTable *listeners; /* the voters that take invitations, by id */
    struct catch_up *catch_up;
};

struct voter {
    struct agent *agent;
    struct station *station;
    struct account *account;

    int64_t number;                /* in the journal; 0 until enrolled */
    double first_run, heard_until; /* wall clock */
    struct journal_entry record;
    bool listening;

    GQueue inbox; /* of struct message, each being read */
    GList mail_link;

    GHashTable *elections; /* by task id; nullptr until enrolled */
    GQueue stalled;        /* elections that a new version of the script should retry at once */
    GQueue in_line;        /* elections that wait for `choosing` to fall */
    struct job call_next;
    unsigned choosing, sending;
    struct log_quota failures;
};

/* station.c */

struct station *station_of(struct worker *worker);
/* nullptr if the worker has never needed one. */
struct station *station_find(const struct worker *worker);
struct account *station_account(struct station *station, const char *token);
/* Starts or ends a voter's subscriptions. */
void station_listen(struct voter *voter, bool listening);
/* Something may have been missed: has every account look. */
void station_catch_up(struct station *station);
/* Whether every bus has confirmed every subscription. */
bool station_ready(const struct station *station);

/* inbox.c */

void inbox_init(struct station *station);
void inbox_clear(struct station *station);
/* Queues a message for the voter, or counts it as dropped. */
void inbox_put(struct voter *voter, const char *bytes, size_t length);
void inbox_note_drop(struct station *station, size_t count, const char *reason);
/* Reads all that the voter has now, and leaves it with none. */
void inbox_drain(struct voter *voter);

/* voter.c */

struct voter *voter_of(struct agent *agent);
/* nullptr if the agent has never needed one. */
struct voter *voter_find(const struct agent *agent);
/* Sets `*election` to the voter's part in the task, a new one if need be, or to nullptr if that
 * part is finished. A new one must be told some news at once. */
bool voter_election(struct voter *voter, const char *task_id, struct election **election,
                    struct caucus_error *error);
