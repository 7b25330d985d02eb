/* election.h: carries out the steps of phase.h for one voter and one task. Each piece of news moves
 * the phase, is journalled, and leads to whatever step the phase then calls for. */
#pragma once

#include "voting/ballot.h"
#include "voting/voter.h"

struct election {
    struct voter *voter;

    /* What the journal keeps. */
    enum phase phase;
    double since;               /* wall clock */
    unsigned attempts;          /* calls of on_result */
    struct message *invitation; /* while invited */
    char *ballot;               /* while chosen */
    struct vote_id vote_id;
    struct journal_entry record;
    bool recorded;  /* it may have a row */
    bool dismissed; /* done as a false rumour, which must not bar a real invitation */

    /* The step under way: at most one of these. */
    struct call *call;
    struct request *request;
    struct timer retry;
    GQueue *queue; /* the voter's `stalled` or `in_line` */
    GList queue_link;

    unsigned failures;    /* of this step */
    unsigned version;     /* of the script that has the call */
    bool attempt_counted; /* and not yet made */
    bool maybe_sent;
    double doubted_since; /* steady clock: the service has denied or garbled things since then */
    char *setback;        /* why this step last failed; kept only for the status page */
    struct call *announcement; /* of on_vote, which holds up no step */
    json_t *report;
    struct follower follower;
    GQueue awaiting; /* of struct voting_wait */
    char task_id[];
};

/* The voter owns it. */
struct election *election_new(struct voter *voter, const char *task_id);
/* Leaves what is unfinished to the journal. */
void election_free(struct election *election);

void election_invite(struct election *election, struct message *invitation);
void election_hint(struct election *election);
/* Takes `ballot`. Only before PHASE_CHOSEN. */
void election_choose(struct election *election, char *ballot);
void election_tell(struct election *election, enum news news);
/* Takes the phase's step, unless one is under way, cutting short any pause. */
void election_retry(struct election *election);

/* For the files that carry out the steps. */

void election_follow(struct election *election);
void election_pause(struct election *election, double seconds);
/* Puts it in one of the voter's queues, or with nullptr in none. */
void election_queue(struct election *election, GQueue *queue);
/* True once the service has been in doubt about it for some minutes. */
bool election_doubt(struct election *election);
void election_save(struct election *election);

/* handlers.c: the steps that call the script. */
void step_choose(struct election *election);
struct call *call_choose(struct agent *agent, const struct notice *invitation, call_done *done,
                         void *context);
/* Its call of choose is over, or no longer matters. */
void end_choosing(struct election *election);
void step_deliver(struct election *election);
void call_next_in_line(struct job *job);
/* Tells the log, the script and the embedder how the vote settled. */
void announce_vote(struct election *election, const char *status, const char *message);

/* casting.c */
void step_send_ballot(struct election *election);
