/* A bus on NATS. */
#include "core/bounds.h"
#include "net/bus_kind.h"
#include "net/nats.h"

struct line {
    struct nats_bus *owner;
    struct nats *nats; /* nullptr until needed */
    struct nats_watcher watcher;
};

struct nats_bus {
    struct bus bus;
    const struct caucus_config *config;
    struct nats_access access;
    /* Apart, because nats.c can stop reading while a write waits for the server. */
    struct line subscriber, publisher;
    GQueue publications; /* unsettled */
};

static struct nats_bus *nats_bus_of(struct bus *bus)
{
    return OWNER(bus, struct nats_bus, bus);
}

/* The publisher counts towards readiness only on a bus that does nothing else. */
static void review(struct nats_watcher *watcher)
{
    struct nats_bus *self = OWNER(watcher, struct line, watcher)->owner;
    const struct line *line = self->subscriber.nats ? &self->subscriber : &self->publisher;
    bus_set_ready(&self->bus, nats_is_ready(line->nats));
}

static void on_overflow(struct nats_watcher *watcher, size_t count)
{
    bus_drop(&OWNER(watcher, struct line, watcher)->owner->bus, count, "a full queue");
}

static struct nats *use(struct line *line)
{
    struct nats_bus *self = line->owner;
    if (!line->nats) {
        line->nats =
            nats_new(self->bus.loop, self->access, self->config->ca_file, &self->bus.outage);
        nats_watch(line->nats, &line->watcher);
    }
    return line->nats;
}

static void on_message(void *bus, const struct nats_message *message)
{
    if (message->length > MAX_MESSAGE_BYTES)
        bus_drop(bus, 1, BUS_TOO_LARGE);
    else
        bus_deliver(bus, message->subject, message->data, message->length);
}

static void *subscribe(struct bus *bus, const char *channel)
{
    return nats_subscribe(use(&nats_bus_of(bus)->subscriber), channel, nullptr, on_message, bus);
}

static void unsubscribe(struct bus *, const char *, void *subscription)
{
    nats_unsubscribe(subscription);
}

static void on_published(void *context, const struct nats_message *,
                         const struct caucus_error *error)
{
    struct publication *publication = context;
    list_remove(&nats_bus_of(publication->bus)->publications, &publication->link);
    publication->failed = error != nullptr;
    bus_settle(publication);
}

static void publish(struct bus *bus, struct publication *publication)
{
    struct nats_bus *self = nats_bus_of(bus);
    list_append(&self->publications, &publication->link, publication);
    nats_broadcast(use(&self->publisher), (const char *const *)publication->channels,
                   publication->message, on_published, publication);
}

static void close_bus(struct bus *bus)
{
    struct nats_bus *self = nats_bus_of(bus);
    nats_free(self->subscriber.nats);
    nats_free(self->publisher.nats);
    bus_fail_all(&self->publications);
}

struct bus *bus_nats(struct loop *loop, struct log *log, const struct caucus_config *config,
                     struct nats_access access, const struct bus_listener *listener)
{
    static const struct bus_kind kind = {
        "NATS", nats_is_plain_subject, subscribe, unsubscribe, publish, close_bus};
    struct nats_bus *self = g_new(struct nats_bus, 1);
    struct line unused = {.owner = self, .watcher = {.changed = review, .overflowed = on_overflow}};
    *self = (struct nats_bus){
        .config = config, .access = access, .subscriber = unused, .publisher = unused};
    bus_init(&self->bus, &kind, loop, log, access.url, listener);
    return &self->bus;
}
