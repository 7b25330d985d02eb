#include "voting/message.h"

#include <string.h>

#include "core/json.h"

/* What a holder's own bookkeeping takes, so that a flood of tiny or equal messages counts too. */
enum { HOLDER_BYTES = 32 };

struct message *message_hold(struct message *message)
{
    message->holders++;
    message->pool->bytes += HOLDER_BYTES;
    return message;
}

void message_release(struct message *message)
{
    if (!message)
        return;
    message->pool->bytes -= HOLDER_BYTES;
    if (--message->holders > 0)
        return;
    message->pool->bytes -= sizeof *message + message->length;
    g_free(message);
}

void message_begin_reading(struct message *message)
{
    message_hold(message)->readers++;
}

void message_end_reading(struct message *message)
{
    if (--message->readers == 0)
        json_decref(g_steal_pointer(&message->parsed));
    message_release(message);
}

static struct message *remember(struct message_pool *pool, const char *bytes, size_t length)
{
    struct message *message = g_malloc(sizeof *message + length);
    *message = (struct message){.pool = pool, .length = length};
    memcpy(message->bytes, bytes, length);
    pool->bytes += sizeof *message + length;

    struct message **slot = &pool->recent[pool->next_recent++ % RECENT_MESSAGES];
    if (*slot)
        message_end_reading(*slot);
    message_begin_reading(*slot = message);
    return message;
}

struct message *message_receive(struct message_pool *pool, const char *bytes, size_t length)
{
    struct message *message = nullptr;
    for (size_t i = 0; i < RECENT_MESSAGES && !message; i++) {
        struct message *recent = pool->recent[i];
        if (recent && recent->length == length && memcmp(recent->bytes, bytes, length) == 0)
            message = recent;
    }
    if (!message)
        message = remember(pool, bytes, length);
    message_begin_reading(message);
    return message;
}

bool message_pool_full(const struct message_pool *pool)
{
    return pool->bytes > pool->limit;
}

void message_pool_clear(struct message_pool *pool)
{
    for (size_t i = 0; i < RECENT_MESSAGES; i++)
        g_clear_pointer(&pool->recent[i], message_end_reading);
}

bool message_notice(struct message *message, struct notice *notice, struct caucus_error *error)
{
    if (!message->parsed)
        message->parsed = json_parse(message->bytes, message->length, error);
    return message->parsed && notice_read(message->parsed, notice, error);
}
