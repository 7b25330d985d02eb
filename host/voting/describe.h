/* describe.h: what voting counts, and tells the status page. */
#pragma once

#include "core/agent.h"
#include "core/survey.h"

struct election;
struct reply;

enum { VOTE_OUTCOMES = 5 };

/* One station's, since it was made. */
struct voting_counts {
    uint64_t pending, votes[VOTE_OUTCOMES], retries, results, missed, drops;
    struct histogram to_vote, to_result;
    bool intake_tried;
    char intake_problem[200]; /* of the latest ballot sent; empty if it got an answer */
};

/* The capability's hooks. */
void describe_station(struct worker *worker, struct survey *survey);
void describe_voter(struct agent *agent, struct survey *survey);

/* These count, and with --status keep what the page will show. */
void record_invitation(struct election *election, const json_t *info);
/* Why the election's step failed. */
void record_setback(struct election *election, const char *message);
void record_reply(struct election *election, const struct reply *reply);
void record_vote(struct election *election, const char *status, const char *message);
/* Before the election hears of the report. */
void record_report(struct election *election, const json_t *report);
