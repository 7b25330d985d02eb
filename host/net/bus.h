/* bus.h: publish and subscribe, alike on Redis and NATS. A bus reconnects for ever, resubscribes,
 * notices a silent server within 20 s, and logs each outage once, with its cause. */
#pragma once

#include "core/config.h"
#include "core/loop.h"
#include "core/survey.h"

struct bus;

/* These run on the loop, never from inside a bus_ function, and must not free the bus. */
struct bus_listener {
    /* Must be quick: Redis drops a subscriber that falls behind. `data` is borrowed. */
    void (*message)(void *context, const char *channel, const char *data, size_t length);
    /* Messages were lost for `reason`: too large, or a full queue. The bus does not log it. */
    void (*dropped)(void *context, size_t count, const char *reason);
    /* bus_ready has changed. */
    void (*readiness)(void *context, bool ready);
    void *context;
};

/* Both borrow their arguments, except `listener`, and connect only once there is a need. */
struct bus *bus_redis(struct loop *loop, struct log *log, const struct caucus_config *config,
                      const struct url *url, const struct bus_listener *listener);
struct bus *bus_nats(struct loop *loop, struct log *log, const struct caucus_config *config,
                     struct nats_access access, const struct bus_listener *listener);
/* No callback runs after this. Accepts nullptr. */
void bus_free(struct bus *bus);

/* "Redis" or "NATS". */
const char *bus_name(const struct bus *bus);
/* Whether `channel` can go on this bus's wire as one literal name. */
bool bus_accepts(const struct bus *bus, const char *channel);
/* Connected, and the server has answered for every subscription. A new subscription makes it false
 * for a while, and `readiness` follows with true. One that the server denies is logged and does not
 * hold up the others. A bus that has only published is ready while it is connected. */
bool bus_ready(const struct bus *bus);
/* Whether the server has refused this subscription. A new connection asks again. */
bool bus_denied(const struct bus *bus, const char *channel);
/* Reports it as a connection, an essential one if it has subscriptions. */
void bus_describe(const struct bus *bus, struct survey *survey);

/* Both ignore a repeat, and a channel that the bus does not accept. */
void bus_subscribe(struct bus *bus, const char *channel);
void bus_unsubscribe(struct bus *bus, const char *channel);

/* Sends `message` to each of `channels` (which ends in nullptr) that the bus accepts. `done` runs
 * once, later, unless the bus is freed: `sent` if the server has confirmed all of it. While the
 * server is away it fails promptly and nothing is kept; trying again is the caller's choice. */
void bus_publish(struct bus *bus, const char *const *channels, GBytes *message,
                 void (*done)(void *context, bool sent), void *context);
