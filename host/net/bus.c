#include "net/bus_kind.h"

#include "core/text.h"

static void free_publication(struct publication *publication)
{
    g_strfreev(publication->channels);
    g_bytes_unref(publication->message);
    g_free(publication);
}

static void announce_readiness(struct bus *bus, bool ready)
{
    if (bus->announced_ready == ready)
        return;
    bus->announced_ready = ready;
    if (bus->listener.readiness)
        bus->listener.readiness(bus->listener.context, ready);
}

static void announce(struct job *job)
{
    struct bus *bus = OWNER(job, struct bus, announce);
    if (bus->interrupted) {
        bus->interrupted = false;
        announce_readiness(bus, false);
    }
    announce_readiness(bus, bus->ready);

    /* Counted first, since a callback may publish again and fail at once. */
    for (unsigned count = bus->settled.length; count > 0; count--) {
        struct publication *publication = list_shift(&bus->settled);
        if (publication->done)
            publication->done(publication->context, !publication->failed);
        free_publication(publication);
    }
}

void bus_init(struct bus *bus, const struct bus_kind *kind, struct loop *loop, struct log *log,
              const struct url *url, const struct bus_listener *listener)
{
    *bus = (struct bus){.kind = kind,
                        .loop = loop,
                        .outage = {.log = log, .name = kind->name, .url = url},
                        .listener = listener ? *listener : (struct bus_listener){},
                        .channels = text_table_new(),
                        .announce.run = announce};
    bus->outage.denied = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
}

void bus_free(struct bus *bus)
{
    if (!bus)
        return;
    bus->kind->close(bus);
    job_cancel(bus->loop, &bus->announce);
    while (bus->settled.length)
        free_publication(list_shift(&bus->settled));
    g_list_free_full(g_hash_table_get_keys(bus->channels), g_free);
    g_hash_table_destroy(bus->channels);
    g_hash_table_destroy(bus->outage.denied);
    g_free(bus);
}

const char *bus_name(const struct bus *bus)
{
    return bus->kind->name;
}

bool bus_accepts(const struct bus *bus, const char *channel)
{
    return bus->kind->accepts(channel);
}

bool bus_ready(const struct bus *bus)
{
    return bus->ready;
}

bool bus_denied(const struct bus *bus, const char *channel)
{
    return g_hash_table_contains(bus->outage.denied, channel);
}

void bus_describe(const struct bus *bus, struct survey *survey)
{
    bool subscribed = g_hash_table_size(bus->channels) > 0;
    if (subscribed || bus->ready || *bus->outage.cause) /* else nothing has needed it */
        outage_describe(&bus->outage, survey, bus->ready, subscribed);
}

void bus_subscribe(struct bus *bus, const char *channel)
{
    if (!bus_accepts(bus, channel) || g_hash_table_contains(bus->channels, channel))
        return;
    char *name = g_strdup(channel);
    g_hash_table_insert(bus->channels, name, bus->kind->subscribe(bus, name));
    bus_set_ready(bus, false);
}

void bus_unsubscribe(struct bus *bus, const char *channel)
{
    void *name, *subscription;
    if (!g_hash_table_steal_extended(bus->channels, channel, &name, &subscription))
        return;
    bus->kind->unsubscribe(bus, name, subscription);
    g_hash_table_remove(bus->outage.denied, name);
    g_free(name);
}

void bus_publish(struct bus *bus, const char *const *channels, GBytes *message,
                 void (*done)(void *context, bool sent), void *context)
{
    g_autoptr(GStrvBuilder) accepted = g_strv_builder_new();
    for (; *channels; channels++)
        if (bus_accepts(bus, *channels))
            g_strv_builder_add(accepted, *channels);
    struct publication *publication = g_new(struct publication, 1);
    *publication = (struct publication){.bus = bus,
                                        .channels = g_strv_builder_end(accepted),
                                        .message = g_bytes_ref(message),
                                        .done = done,
                                        .context = context};
    if (*publication->channels)
        bus->kind->publish(bus, publication);
    else
        bus_settle(publication);
}

void bus_deliver(struct bus *bus, const char *channel, const char *data, size_t length)
{
    if (g_hash_table_contains(bus->channels, channel)) /* it may have been on its way */
        bus->listener.message(bus->listener.context, channel, data, length);
}

void bus_drop(struct bus *bus, size_t count, const char *reason)
{
    if (count && bus->listener.dropped)
        bus->listener.dropped(bus->listener.context, count, reason);
}

void bus_set_ready(struct bus *bus, bool ready)
{
    if (bus->ready == ready)
        return;
    bus->ready = ready;
    bus->interrupted |= !ready;
    job_queue(bus->loop, &bus->announce);
}

void bus_settle(struct publication *publication)
{
    struct bus *bus = publication->bus;
    list_append(&bus->settled, &publication->link, publication);
    job_queue(bus->loop, &bus->announce);
}

void bus_fail_all(GQueue *publications)
{
    for (struct publication *publication; (publication = list_shift(publications));) {
        publication->failed = true;
        bus_settle(publication);
    }
}
