/* A bus on NATS. Each attempt to connect is a new link: nats.c's own reconnecting can give up for
 * good, and holds back messages that the caller has been told were not sent. */
#include "core/bounds.h"
#include "net/bus_kind.h"
#include "net/nats_link.h"
#include "net/redial.h"

/* For a clean goodbye to a server that is there. */
static const double CLOSE_SECONDS = 0.2;

/* One link after another. */
struct line {
    struct nats_bus *owner;
    struct nats_link *link; /* NULL until needed, and between attempts */
    bool up, away;          /* neither, until the first attempt ends */
    struct redial redial;
    struct timer retry;
    unsigned unanswered; /* subscriptions */
    GQueue publications; /* unsettled, in order */
};

struct nats_bus {
    struct bus bus;
    const struct caucus_config *config;
    struct nats_access access;
    /* Apart, because nats.c can stop reading while a write waits for the server. */
    struct line subscriber, publisher;
};

static struct nats_bus *nats_bus_of(struct bus *bus)
{
    return OWNER(bus, struct nats_bus, bus);
}

static bool in_use(const struct line *line)
{
    return line->link || line->away;
}

/* The publisher counts towards readiness only on a bus that does nothing else. */
static void review(struct nats_bus *self)
{
    const struct line *line = in_use(&self->subscriber) ? &self->subscriber : &self->publisher;
    if (line->up && !self->publisher.away)
        bus_note_up(&self->bus);
    bus_set_ready(&self->bus, line->up && line->unanswered == 0);
}

static void send_order(struct line *line, enum nats_verb verb, const char *channel)
{
    line->unanswered += verb == NATS_VERB_SUBSCRIBE;
    nats_link_send(line->link, nats_order_new(verb, (const char *const[]){channel, NULL}, NULL));
}

static void on_up(void *context)
{
    struct line *line = context;
    line->up = true;
    line->away = false;
    redial_connected(&line->redial);
    if (line == &line->owner->subscriber) {
        GHashTableIter channels;
        g_hash_table_iter_init(&channels, line->owner->bus.channels);
        for (void *channel; g_hash_table_iter_next(&channels, &channel, NULL);)
            send_order(line, NATS_VERB_SUBSCRIBE, channel);
    }
    review(line->owner);
}

static void hang_up(struct line *line, double patience)
{
    if (line->link)
        nats_link_close(g_steal_pointer(&line->link), patience);
    timer_stop(line->owner->bus.loop, &line->retry);
    bus_fail_all(&line->publications);
}

static void on_down(void *context, const struct caucus_error *error)
{
    struct line *line = context;
    bus_note_down(&line->owner->bus, error);
    hang_up(line, 0);
    line->up = false;
    line->away = true;
    line->unanswered = 0;
    timer_start(line->owner->bus.loop, &line->retry, redial_delay(&line->redial));
    review(line->owner);
}

static void on_answered(void *context, const struct nats_order *order)
{
    struct line *line = context;
    bool published = order->verb == NATS_VERB_PUBLISH;
    if (order->refused_subject)
        bus_note_refusal(&line->owner->bus, published ? "publish" : "subscribe",
                         order->refused_subject, order->refusal);
    if (published) {
        struct publication *publication = list_shift(&line->publications);
        publication->failed = order->refusal != NULL;
        bus_settle(publication);
    }
    line->unanswered -= order->verb == NATS_VERB_SUBSCRIBE;
    review(line->owner);
}

static void on_message(void *context, const char *subject, const char *data, size_t length)
{
    struct line *line = context;
    if (length > MAX_MESSAGE_BYTES)
        bus_drop(&line->owner->bus, 1, BUS_TOO_LARGE);
    else
        bus_deliver(&line->owner->bus, subject, data, length);
}

static void on_overflow(void *context, size_t count)
{
    struct line *line = context;
    bus_drop(&line->owner->bus, count, "a full queue");
}

static void dial(struct timer *timer)
{
    struct line *line = OWNER(timer, struct line, retry);
    const struct nats_bus *self = line->owner;
    struct nats_listener listener = {on_up, on_down, on_answered, on_message, on_overflow, line};
    line->link = nats_link_open(self->bus.loop, self->access, self->config->ca_file, listener);
}

static struct line *use(struct line *line)
{
    if (!in_use(line))
        dial(&line->retry);
    return line;
}

static void *subscribe(struct bus *bus, const char *channel)
{
    struct line *line = use(&nats_bus_of(bus)->subscriber);
    if (line->up)
        send_order(line, NATS_VERB_SUBSCRIBE, channel);
    return line;
}

static void unsubscribe(struct bus *bus, const char *channel, void *subscription)
{
    (void)bus;
    struct line *line = subscription;
    if (line->up)
        send_order(line, NATS_VERB_UNSUBSCRIBE, channel);
}

static void publish(struct bus *bus, struct publication *publication)
{
    struct line *line = use(&nats_bus_of(bus)->publisher);
    const char *const *subjects = (const char *const *)publication->channels;
    list_append(&line->publications, &publication->link, publication);
    if (line->away)
        bus_fail_all(&line->publications);
    else
        nats_link_send(line->link,
                       nats_order_new(NATS_VERB_PUBLISH, subjects, publication->message));
}

static void close_bus(struct bus *bus)
{
    hang_up(&nats_bus_of(bus)->subscriber, CLOSE_SECONDS);
    hang_up(&nats_bus_of(bus)->publisher, CLOSE_SECONDS);
}

struct bus *bus_nats(struct loop *loop, struct log *log, const struct caucus_config *config,
                     struct nats_access access, const struct bus_listener *listener)
{
    static const struct bus_kind kind = {
        "NATS", nats_is_plain_subject, subscribe, unsubscribe, publish, close_bus};
    struct nats_bus *self = g_new(struct nats_bus, 1);
    struct line unused = {.owner = self, .retry.fire = dial};
    *self = (struct nats_bus){
        .config = config, .access = access, .subscriber = unused, .publisher = unused};
    bus_init(&self->bus, &kind, loop, log, access.url, listener);
    return &self->bus;
}
