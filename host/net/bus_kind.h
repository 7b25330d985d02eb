/* bus_kind.h: between bus.c, which does what all buses have in common, and each kind of bus. */
#pragma once

#include "net/bus.h"
#include "net/outage.h"

/* The reason for dropping a message of more than MAX_MESSAGE_BYTES. */
#define BUS_TOO_LARGE "too large"

struct publication {
    struct bus *bus;
    char **channels; /* at least one, all accepted */
    GBytes *message;
    void (*done)(void *context, bool sent);
    void *context;
    bool failed;
    GList link; /* the kind's to use until it calls bus_settle */
};

struct bus_kind {
    const char *name;
    bool (*accepts)(const char *channel);
    /* `channel` lasts until after `unsubscribe`, which is given what `subscribe` returned. */
    void *(*subscribe)(struct bus *bus, const char *channel);
    void (*unsubscribe)(struct bus *bus, const char *channel, void *subscription);
    void (*publish)(struct bus *bus, struct publication *publication);
    /* Settles every publication and releases what the kind holds, but not `bus`. */
    void (*close)(struct bus *bus);
};

/* The first member of each kind's struct, which bus_free ends with g_free. */
struct bus {
    const struct bus_kind *kind;
    struct loop *loop;
    struct outage outage;
    struct bus_listener listener;
    GHashTable *channels; /* name to subscription */

    bool ready, announced_ready;
    bool interrupted; /* not ready at some time since the last announcement */
    GQueue settled;
    struct job announce;
};

void bus_init(struct bus *bus, const struct bus_kind *kind, struct loop *loop, struct log *log,
              const struct url *url, const struct bus_listener *listener);

/* These two tell the listener at once. */
void bus_deliver(struct bus *bus, const char *channel, const char *data, size_t length);
void bus_drop(struct bus *bus, size_t count, const char *reason);

/* These three tell it later, so they can be called from anywhere. */
void bus_set_ready(struct bus *bus, bool ready);
void bus_settle(struct publication *publication);
/* Empties a list of publications, settling each as failed. */
void bus_fail_all(GQueue *publications);
