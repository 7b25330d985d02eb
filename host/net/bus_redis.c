/* A bus on Redis. Redis cuts off a connection that has 32 MB waiting, and a large election sends
 * every channel a large invitation at once, so channels are spread over several connections. */
#include "core/bounds.h"
#include "net/bus_kind.h"
#include "net/redis.h"

enum {
    CHANNELS_PER_SUBSCRIBER = 250,
    MOST_SUBSCRIBERS = 16,
    /* A message is copied for each channel, so only this much is sent ahead of the replies. */
    WINDOW_BYTES = 4 * MEBIBYTE,
    COMMAND_BYTES = 256, /* what a command is taken to cost beyond its message */
};

struct subscriber {
    struct redis_bus *owner;
    struct redis *redis;
    GHashTable *channels; /* a set of the bus's own strings */
    unsigned unanswered;
};

struct publisher {
    struct redis *redis; /* nullptr until needed */
    bool away;           /* not merely connecting for the first time */
    GQueue publications; /* unsettled, in order */
    GList *sending;      /* the first that is not wholly sent */
    size_t sent;         /* channels of that one */
    size_t answered;     /* channels of the first */
    size_t window;       /* bytes unanswered */
};

struct redis_bus {
    struct bus bus;
    const struct caucus_config *config;
    SSL_CTX *tls;
    struct subscriber subscribers[MOST_SUBSCRIBERS];
    unsigned subscriber_count;
    struct publisher publisher;
};

/* A SUBSCRIBE that awaits its reply. */
struct request {
    struct subscriber *subscriber;
    char *channel;
};

static struct redis_bus *redis_bus_of(struct bus *bus)
{
    return OWNER(bus, struct redis_bus, bus);
}

static struct redis *open_connection(struct redis_bus *self, struct redis_listener listener)
{
    if (!self->tls)
        self->tls = redis_tls(self->bus.outage.url, self->config->ca_file);
    return redis_new(self->bus.loop, self->bus.outage.url, self->tls, listener);
}

/* The publisher counts towards readiness only on a bus that does nothing else. */
static void review(struct redis_bus *self)
{
    const struct publisher *publisher = &self->publisher;
    bool connected = self->subscriber_count || redis_is_up(publisher->redis), answered = true;
    for (unsigned i = 0; i < self->subscriber_count; i++) {
        connected &= redis_is_up(self->subscribers[i].redis);
        answered &= self->subscribers[i].unanswered == 0;
    }
    if (connected && !publisher->away)
        outage_end(&self->bus.outage);
    bus_set_ready(&self->bus, connected && answered);
}

static void on_subscribed(void *context, const redisReply *reply)
{
    g_autofree struct request *request = context;
    g_autofree char *channel = request->channel;
    struct subscriber *subscriber = request->subscriber;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        outage_note_refusal(&subscriber->owner->bus.outage, "subscribe", channel, reply->str);
    if (--subscriber->unanswered == 0 && reply)
        review(subscriber->owner);
}

/* A command for each channel, because Redis refuses a whole command if it denies one of them. */
static void send_subscribe(struct subscriber *subscriber, const char *channel)
{
    struct request *request = g_new(struct request, 1);
    *request = (struct request){subscriber, g_strdup(channel)};
    subscriber->unanswered++;
    redis_send(subscriber->redis, (struct redis_command){.words = {"SUBSCRIBE", channel}},
               on_subscribed, request);
}

static void on_subscriber_up(void *context)
{
    struct subscriber *subscriber = context;
    GHashTableIter channels;
    g_hash_table_iter_init(&channels, subscriber->channels);
    for (void *channel; g_hash_table_iter_next(&channels, &channel, nullptr);)
        send_subscribe(subscriber, channel);
    review(subscriber->owner);
}

static void on_subscriber_down(void *context, const struct caucus_error *error)
{
    struct subscriber *subscriber = context;
    outage_begin(&subscriber->owner->bus.outage, error);
    review(subscriber->owner);
}

static void on_message(void *context, const char *channel, const char *data, size_t length)
{
    struct subscriber *subscriber = context;
    if (data)
        bus_deliver(&subscriber->owner->bus, channel, data, length);
    else
        bus_drop(&subscriber->owner->bus, 1, BUS_TOO_LARGE);
}

static unsigned load(const struct subscriber *subscriber)
{
    return g_hash_table_size(subscriber->channels);
}

static struct subscriber *choose_subscriber(struct redis_bus *self)
{
    struct subscriber *least = nullptr;
    for (unsigned i = 0; i < self->subscriber_count; i++)
        if (!least || load(&self->subscribers[i]) < load(least))
            least = &self->subscribers[i];
    if (least &&
        (load(least) < CHANNELS_PER_SUBSCRIBER || self->subscriber_count == MOST_SUBSCRIBERS))
        return least;

    struct subscriber *added = &self->subscribers[self->subscriber_count++];
    added->owner = self;
    added->channels = g_hash_table_new(nullptr, nullptr);
    added->redis = open_connection(
        self, (struct redis_listener){on_subscriber_up, on_subscriber_down, on_message, added});
    return added;
}

static void *subscribe(struct bus *bus, const char *channel)
{
    struct subscriber *subscriber = choose_subscriber(redis_bus_of(bus));
    g_hash_table_add(subscriber->channels, (char *)channel);
    if (redis_is_up(subscriber->redis))
        send_subscribe(subscriber, channel);
    return subscriber;
}

static void unsubscribe(struct bus *, const char *channel, void *subscription)
{
    struct subscriber *subscriber = subscription;
    g_hash_table_remove(subscriber->channels, channel);
    if (redis_is_up(subscriber->redis))
        redis_send(subscriber->redis, (struct redis_command){.words = {"UNSUBSCRIBE", channel}},
                   nullptr, nullptr);
}

static size_t cost(const struct publication *publication)
{
    return g_bytes_get_size(publication->message) + COMMAND_BYTES;
}

static void on_published(void *context, const redisReply *reply);

static void fill_window(struct publisher *publisher)
{
    while (publisher->sending && publisher->window < WINDOW_BYTES) {
        const struct publication *publication = publisher->sending->data;
        struct redis_command command = {{"PUBLISH", publication->channels[publisher->sent++]},
                                        publication->message};
        redis_send(publisher->redis, command, on_published, publisher);
        publisher->window += cost(publication);
        if (!publication->channels[publisher->sent]) {
            publisher->sending = publisher->sending->next;
            publisher->sent = 0;
        }
    }
}

static void on_published(void *context, const redisReply *reply)
{
    struct publisher *publisher = context;
    if (!reply)
        return;
    struct publication *publication = g_queue_peek_head(&publisher->publications);
    const char *channel = publication->channels[publisher->answered++];
    if (reply->type == REDIS_REPLY_ERROR && !publication->failed) {
        publication->failed = true;
        outage_note_refusal(&publication->bus->outage, "publish", channel, reply->str);
    }
    publisher->window -= cost(publication);
    if (!publication->channels[publisher->answered]) {
        publisher->answered = 0;
        bus_settle(list_shift(&publisher->publications));
    }
    fill_window(publisher);
}

static void on_publisher_up(void *context)
{
    struct redis_bus *self = context;
    self->publisher.away = false;
    fill_window(&self->publisher);
    review(self);
}

static void on_publisher_down(void *context, const struct caucus_error *error)
{
    struct redis_bus *self = context;
    bus_fail_all(&self->publisher.publications);
    self->publisher = (struct publisher){.redis = self->publisher.redis, .away = true};
    outage_begin(&self->bus.outage, error);
    review(self);
}

static void publish(struct bus *bus, struct publication *publication)
{
    struct redis_bus *self = redis_bus_of(bus);
    struct publisher *publisher = &self->publisher;
    list_append(&publisher->publications, &publication->link, publication);
    if (publisher->away) {
        bus_fail_all(&publisher->publications);
        return;
    }
    if (!publisher->sending)
        publisher->sending = &publication->link;
    if (!publisher->redis)
        publisher->redis = open_connection(
            self, (struct redis_listener){on_publisher_up, on_publisher_down, nullptr, self});
    if (redis_is_up(publisher->redis))
        fill_window(publisher);
}

static void close_bus(struct bus *bus)
{
    struct redis_bus *self = redis_bus_of(bus);
    for (unsigned i = 0; i < self->subscriber_count; i++) {
        redis_free(self->subscribers[i].redis);
        g_hash_table_destroy(self->subscribers[i].channels);
    }
    redis_free(self->publisher.redis);
    bus_fail_all(&self->publisher.publications);
    SSL_CTX_free(self->tls);
}

static bool accepts(const char *channel)
{
    return *channel != '\0';
}

struct bus *bus_redis(struct loop *loop, struct log *log, const struct caucus_config *config,
                      const struct url *url, const struct bus_listener *listener)
{
    static const struct bus_kind kind = {"Redis",     accepts, subscribe,
                                         unsubscribe, publish, close_bus};
    struct redis_bus *self = g_new0(struct redis_bus, 1);
    bus_init(&self->bus, &kind, loop, log, url, listener);
    self->config = config;
    return &self->bus;
}
