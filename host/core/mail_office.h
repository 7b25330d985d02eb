/* mail_office.h: the inside of mail.h. One lock guards all that is here, so a sender learns at once
 * of a missing or full mailbox, and sees every wait in the host when it looks for a cycle. */
#pragma once

#include "core/mail.h"

/* One for the host. */
struct office {
    pthread_mutex_t lock;
    GPtrArray *routes, *desks;
    size_t bytes;      /* of unfinished letters */
    uint64_t searches; /* for cycles, so far */
};

/* The mailboxes of one kind. */
struct route {
    const struct mail_kind *kind;
    GHashTable *mailboxes; /* those that take letters, by name */
    GQueue idlers;         /* letters of mail_await_idle */
    struct mail_counts counts;
};

/* Where letters wait for a worker's attention. The office owns it, since a post may name it after
 * the worker's parts have gone. */
struct desk {
    struct office *office;
    struct worker *worker;
    GQueue arrivals, answers;
    bool posted;
    struct job job; /* needs no lock: only the worker touches it */
};

struct mailbox {
    struct route *route;
    char *name;
    GQueue queued, running;
    GQueue vacant; /* readers with room for a letter */
    unsigned readers, open_readers;
    uint64_t search; /* the last that came here, and what it found */
    bool stuck;
};

/* An agent's place at a mailbox. Once closed, it frees itself after its last letter. */
struct reader {
    struct agent *agent;
    struct desk *desk;
    struct mailbox *mailbox;
    unsigned capacity, busy;
    bool closed;
    GList vacant_link, agent_link;
};

/* An argument of which several letters have a shallow copy. Nobody changes it, and jansson counts
 * references atomically. The last reference is this one, which is dropped under the lock. */
struct circular {
    json_t *argument;
    size_t size;
    unsigned holders;
};

struct letter {
    struct desk *sender;
    mail_answer *answer; /* nullptr if nobody waits */
    void *context;
    bool abandoned, finished;

    json_t *arguments[2], *waiting;
    struct circular *circular; /* or nullptr */
    size_t size;
    unsigned depth;

    struct route *route;
    struct mailbox *mailbox; /* nullptr for an idler */
    struct reader *reader;   /* nullptr while it is queued */
    struct letter *parent;   /* whose handler waits for this one */
    GQueue children;
    GQueue *siblings; /* its parent's children, or a cause's loose letters, or nullptr */
    GList link, desk_link, sibling_link;

    json_t *value;
    struct caucus_error *error;
};

/* mail.c. All but the first need the lock. `here` is the desk of the calling thread. */
struct desk *desk_of(struct worker *worker);
void desk_ring(struct desk *desk, const struct desk *here);
struct route *office_route(struct office *office, const struct mail_kind *kind);
/* Takes `value`. The letter may be gone after this. */
void letter_finish(struct letter *letter, const struct desk *here, json_t *value,
                   const struct caucus_error *error);

/* mailbox.c. Gives queued letters to readers with room. Needs the lock. */
void mailbox_dispatch(struct mailbox *mailbox, const struct desk *here);
/* Calls the handlers for the desk's arrivals. Takes the lock. */
void desk_open_arrivals(struct desk *desk);

/* mail_cycle.c. Whether a letter to `mailbox` would wait for ever for its own sender. These need
 * the lock. */
bool mail_would_deadlock(struct office *office, struct mailbox *mailbox, const struct mail *mail);
/* Whether `letter` cannot finish before `other` does. */
bool letter_waits_for(struct office *office, const struct letter *letter,
                      const struct letter *other);
/* Whether a handler on this route waits, directly or not, for `letter`, or is its own. */
bool route_waits_for(const struct route *route, const struct letter *letter);
