/* member.h: what the files of events/ share. */
#pragma once

#include "events/events.h"
#include "net/nats.h"

extern const struct mail_kind event_mail;

/* A worker's share in events. */
struct branch {
    struct worker *worker;
    struct board *board;
    struct nats *nats;                   /* nullptr without NATS_URL */
    struct nats_subscription *published; /* nullptr until an agent here takes events */
    GQueue visits;                       /* asks from other processes that await their answer */
    uint64_t undelivered, malformed, forgotten;
    struct log_quota warnings;
};

/* An agent's. */
struct member {
    struct agent *agent;
    struct branch *branch;
    struct nats_subscription *address;
    json_int_t latest; /* the last number that it was sent; the board's lock guards it */
    struct archive kept;
    char *state;
};

/* board.c: the host's subscriptions and history. Safe from any thread. */

struct board *board_of(struct caucus_host *host);
/* Tells this process from others on the same NATS. */
const char *board_origin(const struct board *board);
/* One more branch is about to hear other processes' publications. */
void board_add_hearer(struct board *board);
void board_subscribe(struct board *board, struct subscription *subscription);
void board_unsubscribe(struct board *board, struct subscription *subscription);
json_t *board_history(struct board *board, const struct event_filter *filter);

struct posting {
    json_t *event; /* borrowed; it gains its number */
    size_t size;
    unsigned depth;
    /* Names an event from another process. Each branch hears of it, and serves its own agents. */
    const char *key;
};

/* Returns the receipt, which the caller owns. */
json_t *board_publish(struct branch *branch, const struct posting *posting);

/* remote.c: the same over NATS. Only for a branch that has it. */

void remote_listen(struct member *member, bool listens);
void remote_close(struct branch *branch);
/* Borrows `event`, which is nullptr for a marker. */
struct nats_request *remote_send(struct branch *branch, const struct sending *sending,
                                 json_t *event, nats_done *done, void *context);
/* What a reply to that says. The caller owns it. */
json_t *remote_read_reply(const struct nats_message *reply, struct caucus_error *error);
