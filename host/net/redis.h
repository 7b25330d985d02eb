/* redis.h: a connection to Redis that logs in, selects the URL's database, pings when it hears
 * nothing, and reconnects for ever. */
#pragma once

#include "core/loop.h"
#include "core/url.h"
#include "net/redis_parser.h"
#include "net/tls.h"

struct redis;

/* These run on the loop, never from inside a redis_ function, and must not free the connection. */
struct redis_listener {
    /* Commands can be sent. Nothing is left of an earlier connection. */
    void (*up)(void *context);
    /* An attempt failed, or the connection was lost. CAUCUS_DENIED is a refused login. */
    void (*down)(void *context, const struct caucus_error *error);
    /* For a connection that subscribes. `data` is nullptr if it was over MAX_MESSAGE_BYTES. */
    void (*message)(void *context, const char *channel, const char *data, size_t length);
    void *context;
};

/* nullptr for plain text. Slow, so share it among connections, and end it with SSL_CTX_free. */
SSL_CTX *redis_tls(const struct url *url, const char *ca_file);
/* Borrows `url` and `tls`. */
struct redis *redis_new(struct loop *loop, const struct url *url, SSL_CTX *tls,
                        struct redis_listener listener);
/* Gives each unanswered command a nullptr reply. Accepts nullptr. */
void redis_free(struct redis *redis);
bool redis_is_up(const struct redis *redis);

enum { REDIS_MOST_WORDS = 7 };

/* One that gets exactly one reply. Its words end at the first nullptr, and `data` is one more. */
struct redis_command {
    const char *words[REDIS_MOST_WORDS];
    GBytes *data; /* optional */
};

/* Only while up. The commands of one turn of the loop leave together. `answered` may be nullptr;
 * else it runs once, with a borrowed reply, or with nullptr just before `down`. */
void redis_send(struct redis *redis, struct redis_command command,
                void (*answered)(void *context, const redisReply *reply), void *context);
