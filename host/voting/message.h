/* message.h: the bytes of a message from a bus. A crowd of agents each gets the same invitation, so
 * identical messages share one copy and one parse. */
#pragma once

#include "voting/notice.h"

enum { RECENT_MESSAGES = 4 };

/* One worker's messages. Zero it, and set `limit`. */
struct message_pool {
    size_t bytes, limit;
    struct message *recent[RECENT_MESSAGES];
    unsigned next_recent;
};

struct message {
    struct message_pool *pool;
    unsigned holders;
    unsigned readers; /* holders who keep the parse alive too, which is several times larger */
    json_t *parsed;
    size_t length;
    char bytes[];
};

/* The caller holds the result, as a reader. */
struct message *message_receive(struct message_pool *pool, const char *bytes, size_t length);
/* Whether the pool has passed its limit. */
bool message_pool_full(const struct message_pool *pool);
/* Lets go of the recent ones. */
void message_pool_clear(struct message_pool *pool);

struct message *message_hold(struct message *message);
/* Accepts nullptr. */
void message_release(struct message *message);
/* A reader is a holder too. */
void message_begin_reading(struct message *message);
void message_end_reading(struct message *message);

/* For a reader; the notice lasts while it is one. */
bool message_notice(struct message *message, struct notice *notice, struct caucus_error *error);
