/* A bus on NATS. */
#include "core/bounds.h"
#include "net/bus_kind.h"
#include "net/nats.h"

struct nats_bus {
    struct bus bus;
    const struct caucus_config *config;
    struct nats_access access;
    struct nats *nats; /* NULL until needed */
    struct nats_watcher watcher;
    GQueue publications; /* unsettled */
};

static struct nats_bus *nats_bus_of(struct bus *bus)
{
    return OWNER(bus, struct nats_bus, bus);
}

static void review(struct nats_watcher *watcher)
{
    struct nats_bus *self = OWNER(watcher, struct nats_bus, watcher);
    bus_set_ready(&self->bus, nats_is_ready(self->nats));
}

static struct nats *use(struct nats_bus *self)
{
    if (!self->nats) {
        self->nats =
            nats_new(self->bus.loop, self->access, self->config->ca_file, &self->bus.outage);
        nats_watch(self->nats, &self->watcher);
    }
    return self->nats;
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
    return nats_subscribe(use(nats_bus_of(bus)), channel, NULL, on_message, bus);
}

static void unsubscribe(struct bus *bus, const char *channel, void *subscription)
{
    (void)bus, (void)channel;
    nats_unsubscribe(subscription);
}

static void on_published(void *context, const struct nats_message *reply,
                         const struct caucus_error *error)
{
    (void)reply;
    struct publication *publication = context;
    list_remove(&nats_bus_of(publication->bus)->publications, &publication->link);
    publication->failed = error != NULL;
    bus_settle(publication);
}

static void publish(struct bus *bus, struct publication *publication)
{
    struct nats_bus *self = nats_bus_of(bus);
    list_append(&self->publications, &publication->link, publication);
    nats_broadcast(use(self), (const char *const *)publication->channels, publication->message,
                   on_published, publication);
}

static void close_bus(struct bus *bus)
{
    struct nats_bus *self = nats_bus_of(bus);
    nats_free(self->nats);
    bus_fail_all(&self->publications);
}

struct bus *bus_nats(struct loop *loop, struct log *log, const struct caucus_config *config,
                     struct nats_access access, const struct bus_listener *listener)
{
    static const struct bus_kind kind = {
        "NATS", nats_is_plain_subject, subscribe, unsubscribe, publish, close_bus};
    struct nats_bus *self = g_new(struct nats_bus, 1);
    *self = (struct nats_bus){.config = config, .access = access, .watcher.changed = review};
    bus_init(&self->bus, &kind, loop, log, access.url, listener);
    return &self->bus;
}
