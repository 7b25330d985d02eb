/* member.h: an agent as a quorum-rs worker, and the tasks that it holds. For this folder only. */
#pragma once

#include "deliberation/ledger.h"
#include "deliberation/turn.h"

struct member {
    struct agent *agent;
    struct nats *nats;
    bool listening;
    struct puller tasks, manifests;
    struct ledger ledger;
    GQueue assignments;
    uint64_t completed, failed;
    struct log_quota warnings;

    /* For member.c. */
    GStringChunk *names; /* what the pullers borrow */
    struct timer heartbeat;
    double started_at; /* by loop_steady */
    bool announced;
};

/* nullptr unless the agent's script has ever deliberated. */
struct member *member_find(const struct agent *agent);
/* Takes `message`, which may be nullptr for no bytes. `error` may be nullptr. */
bool member_publish(struct member *member, json_t *message, struct caucus_error *error,
                    const char *subject_format, ...) G_GNUC_PRINTF(4, 5);
/* Acknowledges, counts and logs a message that can never be used. */
void member_discard(struct member *member, const struct nats_message *message, const char *why);

/* One task, from its delivery to its acknowledgement. */
struct assignment {
    struct member *member;
    char *job, *reply;
    struct receipt receipt;
    double since;                       /* wall clock */
    struct nats_request *clock_request; /* or nullptr */
    struct ledger_entry entry;
    struct turn turn; /* owns its context */
    /* One of these, from the end of the turn until NATS takes it. */
    json_t *answer;
    struct caucus_error *failure;
    struct timer progress;
    GList link;
};

void assignment_receive(struct member *member, const struct nats_message *message,
                        struct receipt receipt);
/* Sends the outcome if there is one, which may free the assignment; else says that work goes on. */
void assignment_report(struct assignment *assignment);
/* Frees it, and has the server offer the task again. */
void assignment_give_back(struct assignment *assignment);
