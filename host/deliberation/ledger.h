/* ledger.h: the tasks that an agent has answered, in quorum-rs's key-value bucket, so that none is
 * answered twice, even from another machine. It is an extra: credentials may forbid it, and work
 * then goes on without. */
#pragma once

#include "core/agent.h"
#include "deliberation/jetstream.h"

/* Set the first two, and zero the rest. */
struct ledger {
    struct agent *agent;
    struct nats *nats;
    double resting_until; /* by loop_steady, after a refusal */
};

/* One task's place in it. Lives inside its owner. */
struct ledger_entry {
    struct ledger *ledger;
    char *bucket, *key;
    struct nats_request *request; /* nullptr unless `checked` has yet to run */
    void (*checked)(struct ledger_entry *entry, bool answered);
};

void ledger_entry_init(struct ledger_entry *entry, struct ledger *ledger, const char *subject,
                       uint64_t sequence);
/* Calls its `checked`, now or later, which may clear it. */
void ledger_check(struct ledger_entry *entry);
void ledger_record(const struct ledger_entry *entry);
void ledger_entry_clear(struct ledger_entry *entry);
