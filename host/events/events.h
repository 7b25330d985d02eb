/* events.h: agents ask, tell and publish to one another, in this process and over NATS. An event is
 * {type, name, sender, content}, and a published one has a number too. */
#pragma once

#include "core/capability.h"
#include "core/mail.h"
#include "events/archive.h"

extern const struct capability events_capability;

/* Sending. Each says what its answer is. */
enum sending_kind {
    SENDING_ASK,     /* what the handler returned */
    SENDING_TELL,    /* true, once the event is in the mailbox */
    SENDING_MARKER,  /* has no event; true, once those before it are handled */
    SENDING_PUBLISH, /* a receipt: {number, delivered, failed = {id = why}, unsent = why} */
};

struct sending {
    enum sending_kind kind;
    const char *to; /* nullptr to publish; for a marker, to wait for every agent of the host */
    const GString *event; /* a JSON object; the sender and any missing field are filled in */
    struct cause cause;
};

struct event_wait;

/* `answer` runs once. If that is in here, the result is nullptr; else it is valid until then. */
struct event_wait *events_send(struct agent *agent, const struct sending *sending,
                               mail_answer *answer, void *context);
/* `answer` will not run. The event is still handled. */
void event_wait_cancel(struct event_wait *wait);

/* Lives inside its owner. Set `filter`, with a type or a sender that outlives it, and `own`. */
struct subscription {
    struct event_filter filter;
    bool own; /* it also gets the agent's own events */

    struct member *member; /* nullptr unless subscribed */
    GList link;
};

void events_subscribe(struct agent *agent, struct subscription *subscription);
/* Does nothing unless it is subscribed. */
void events_unsubscribe(struct subscription *subscription);
/* What has been published, as archive_read gives it. */
json_t *events_history(struct agent *agent, const struct event_filter *filter);

/* The memory of the default handler, which outlives reloads. */

/* Takes `event`. */
void events_keep(struct agent *agent, json_t *event, size_t size);
json_t *events_kept(struct agent *agent, const struct event_filter *filter, bool remove);
/* nullptr until it is set. */
const char *events_state(struct agent *agent);
void events_set_state(struct agent *agent, const char *state);
