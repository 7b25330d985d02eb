#include "net/redis.h"

#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "net/redial.h"
#include "net/stream.h"

enum { DEFAULT_PORT = 6379, QUIET_SECONDS = 5, PATIENCE_SECONDS = 7 };

enum state {
    STATE_AWAY,       /* the timer ends the wait to reconnect */
    STATE_CONNECTING, /* the timer is the deadline, here and while greeting */
    STATE_GREETING,
    STATE_UP,     /* the timer sends a ping */
    STATE_PINGED, /* up; the timer is the deadline for a sign of life */
};

struct redis {
    struct loop *loop;
    const struct url *url;
    SSL_CTX *tls;
    struct redis_listener listener;
    enum state state;
    struct timer timer;
    struct redial redial;

    struct stream *stream;
    struct redis_parser *parser;
    GString *output; /* nullptr when empty */
    struct job flush;
    GQueue unanswered;
};

struct question {
    void (*answered)(void *context, const redisReply *reply);
    void *context;
    GList link;
};

bool redis_is_up(const struct redis *redis)
{
    return redis->state == STATE_UP || redis->state == STATE_PINGED;
}

static void enter(struct redis *redis, enum state state, double seconds)
{
    redis->state = state;
    timer_start(redis->loop, &redis->timer, seconds);
}

static void flush(struct job *job)
{
    struct redis *redis = OWNER(job, struct redis, flush);
    stream_write(redis->stream, g_steal_pointer(&redis->output));
}

static void append_command(GString *output, const struct redis_command *command)
{
    const char *words[REDIS_MOST_WORDS + 1];
    size_t lengths[REDIS_MOST_WORDS + 1];
    int count = 0;
    for (; count < REDIS_MOST_WORDS && command->words[count]; count++) {
        words[count] = command->words[count];
        lengths[count] = strlen(words[count]);
    }
    if (command->data) {
        const char *data = g_bytes_get_data(command->data, &lengths[count]);
        words[count++] = data ? data : "";
    }
    char *text;
    int length = redisFormatCommandArgv(&text, count, words, lengths);
    g_string_append_len(output, text, length);
    redisFreeCommand(text);
}

void redis_send(struct redis *redis, struct redis_command command,
                void (*answered)(void *context, const redisReply *reply), void *context)
{
    struct question *question = g_new(struct question, 1);
    *question = (struct question){.answered = answered, .context = context};
    list_append(&redis->unanswered, &question->link, question);
    if (!redis->output)
        redis->output = g_string_new(nullptr);
    append_command(redis->output, &command);
    job_queue(redis->loop, &redis->flush);
}

static void answer(struct redis *redis, const redisReply *reply)
{
    g_autofree struct question *question = list_shift(&redis->unanswered);
    if (question->answered)
        question->answered(question->context, reply);
}

static void hang_up(struct redis *redis)
{
    redis->state = STATE_AWAY;
    stream_close(g_steal_pointer(&redis->stream));
    redis_parser_free(g_steal_pointer(&redis->parser));
    job_cancel(redis->loop, &redis->flush);
    if (redis->output)
        g_string_free(g_steal_pointer(&redis->output), TRUE);
    while (redis->unanswered.length)
        answer(redis, nullptr);
}

static void on_failed(void *context, const struct caucus_error *error)
{
    struct redis *redis = context;
    hang_up(redis);
    enter(redis, STATE_AWAY, redial_delay(&redis->redial));
    redis->listener.down(redis->listener.context, error);
}

static void ask(struct redis *redis, const char *name, const char *first, const char *second)
{
    redis_send(redis, (struct redis_command){.words = {name, first, second}}, nullptr, nullptr);
}

static void greet(void *context)
{
    struct redis *redis = context;
    const struct url *url = redis->url;
    redis->state = STATE_GREETING;
    if (url->user && url->password)
        ask(redis, "AUTH", url->user, url->password);
    else if (url->user || url->password) /* a lone word is the password, as for redis-cli */
        ask(redis, "AUTH", url->user ? url->user : url->password, nullptr);
    if (url->path && !g_str_equal(url->path, "0"))
        ask(redis, "SELECT", url->path, nullptr);
    ask(redis, "PING", nullptr, nullptr);
}

static bool is_error(const redisReply *reply, const char *prefix)
{
    return reply->type == REDIS_REPLY_ERROR && g_str_has_prefix(reply->str, prefix);
}

static bool check_greeting(struct redis *redis, const redisReply *reply, struct caucus_error *error)
{
    bool last = redis->unanswered.length == 0;
    if (is_error(reply, "LOADING"))
        return fail(error, CAUCUS_UNREACHABLE, "the server is still loading its data");
    if (is_error(reply, "BUSY") || is_error(reply, "MASTERDOWN") ||
        is_error(reply, "ERR max number of clients"))
        return fail(error, CAUCUS_UNREACHABLE, "the server is not ready: %s", reply->str);
    /* A user may not be allowed to ping, and a server that cannot save refuses pings and writes. */
    bool logged_in = last && (is_error(reply, "NOPERM") || is_error(reply, "MISCONF"));
    if (reply->type == REDIS_REPLY_ERROR && !logged_in)
        return fail(error, CAUCUS_DENIED, "the server refused the login: %s", reply->str);
    if (last) {
        redis->state = STATE_UP;
        redial_connected(&redis->redial);
        redis->listener.up(redis->listener.context);
    }
    return true;
}

static bool is_message(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ARRAY && reply->elements == 3 &&
           g_strcmp0(reply->element[0]->str, "message") == 0 && reply->element[1]->str;
}

static bool on_reply(void *context, const redisReply *reply, struct caucus_error *error)
{
    struct redis *redis = context;
    if (redis->listener.message && is_message(reply)) {
        redis->listener.message(redis->listener.context, reply->element[1]->str,
                                reply->element[2]->str, reply->element[2]->len);
        return true;
    }
    if (!redis->unanswered.length)
        return fail(error, CAUCUS_BAD_REPLY, "the server sent a reply that nobody asked for");
    answer(redis, reply);
    /* After a failover the name leads to the new primary, but only a new connection follows it. */
    if (reply->type == REDIS_REPLY_ERROR && strstr(reply->str, "READONLY "))
        return fail(error, CAUCUS_UNREACHABLE, "the server has become a replica");
    return redis->state != STATE_GREETING || check_greeting(redis, reply, error);
}

static bool on_received(void *context, const char *data, size_t length, struct caucus_error *error)
{
    struct redis *redis = context;
    if (!redis_parse(redis->parser, data, length, on_reply, redis, error))
        return false;
    if (redis_is_up(redis))
        enter(redis, STATE_UP, QUIET_SECONDS);
    return true;
}

static void dial(struct redis *redis)
{
    const struct url *url = redis->url;
    enter(redis, STATE_CONNECTING, PATIENCE_SECONDS);
    redis->parser = redis_parser_new(MAX_MESSAGE_BYTES);
    redis->stream =
        stream_open(redis->loop, url->host, url->port < 0 ? DEFAULT_PORT : url->port, redis->tls,
                    (struct stream_listener){greet, on_received, on_failed, redis});
}

static void on_timer(struct timer *timer)
{
    struct redis *redis = OWNER(timer, struct redis, timer);
    struct caucus_error error;
    switch (redis->state) {
    case STATE_AWAY: dial(redis); break;
    case STATE_UP:
        ask(redis, "PING", nullptr, nullptr);
        enter(redis, STATE_PINGED, PATIENCE_SECONDS);
        break;
    case STATE_CONNECTING:
    case STATE_GREETING:
    case STATE_PINGED:
        fail(&error, CAUCUS_TIMEOUT, "no answer in %d s", PATIENCE_SECONDS);
        on_failed(redis, &error);
        break;
    }
}

SSL_CTX *redis_tls(const struct url *url, const char *ca_file)
{
    return g_str_equal(url->scheme, "rediss") ? tls_client_context(ca_file) : nullptr;
}

struct redis *redis_new(struct loop *loop, const struct url *url, SSL_CTX *tls,
                        struct redis_listener listener)
{
    struct redis *redis = g_new(struct redis, 1);
    *redis = (struct redis){.loop = loop,
                            .url = url,
                            .tls = tls,
                            .listener = listener,
                            .timer.fire = on_timer,
                            .flush.run = flush};
    dial(redis);
    return redis;
}

void redis_free(struct redis *redis)
{
    if (!redis)
        return;
    hang_up(redis);
    timer_stop(redis->loop, &redis->timer);
    g_free(redis);
}
