/* nats.h: a NATS client on a loop. It reconnects for ever, resubscribes, and notices a silent
 * server within 20 s. After a loss it tries the rest of the server's cluster too. The server sees
 * subscriptions and messages in the order in which they were made.
 *
 * Callbacks run on the loop, never from inside a nats_ function. They may call any of these but
 * nats_free. */
#pragma once

#include "core/config.h"
#include "core/encoding.h"
#include "core/loop.h"
#include "net/nats_message.h"
#include "net/outage.h"

struct nats;
struct worker;

/* Starts to connect. Borrows its arguments; `ca_file` may be nullptr. */
struct nats *nats_new(struct loop *loop, struct nats_access access, const char *ca_file,
                      struct outage *outage);
/* Gives what was published a moment to leave. No callback runs, and every subscription and request
 * is void. Accepts nullptr. */
void nats_free(struct nats *nats);

/* The worker's client for NATS_URL, opened at the first call. nullptr if that is not set. A
 * worker's part that keeps it must get it while being created, so as to be destroyed first. */
struct nats *nats_shared(struct worker *worker, struct caucus_error *error);
/* Reports that client to the status server, if it is open. */
void nats_shared_describe(const struct worker *worker, struct survey *survey, bool essential);

/* State. Until the first attempt to connect ends, a client is neither up nor in trouble. */

bool nats_is_up(const struct nats *nats);
/* Up, and the server has answered for every subscription. One that it denies is logged. */
bool nats_is_ready(const struct nats *nats);
/* Why the server is away, or nullptr. */
const struct caucus_error *nats_trouble(const struct nats *nats);
/* The most that nats_outgoing_size may be. 0 until the client has been up. */
size_t nats_max_payload(const struct nats *nats);

/* Lives inside its owner. Set the functions, either of which may be nullptr, and zero the rest.
 * They may unwatch their own watcher and no other. */
struct nats_watcher {
    /* The client has come up, become ready, gone down or failed to connect again. */
    void (*changed)(struct nats_watcher *watcher);
    /* The loop was too far behind to take this many messages. */
    void (*overflowed)(struct nats_watcher *watcher, size_t count);
    GList link;
};

/* Both ignore a repeat. */
void nats_watch(struct nats *nats, struct nats_watcher *watcher);
void nats_unwatch(struct nats *nats, struct nats_watcher *watcher);

/* Receiving. */

struct nats_subscription;
typedef void nats_receiver(void *context, const struct nats_message *message);

/* `queue` is a queue group, or nullptr. Returns nullptr unless nats_is_pattern(subject) and
 * nats_is_subject(queue). */
struct nats_subscription *nats_subscribe(struct nats *nats, const char *subject, const char *queue,
                                         nats_receiver *receive, void *context);
/* A fresh subject under "_INBOX.agents." for any number of replies. All inboxes share one
 * subscription, so they cost the server nothing. */
struct nats_subscription *nats_inbox(struct nats *nats, nats_receiver *receive, void *context);
/* The same with a subscription of its own. JetStream's pull consumers need that, since what they
 * deliver bears the subject under which it was stored. */
struct nats_subscription *nats_own_inbox(struct nats *nats, nats_receiver *receive, void *context);
const char *nats_subject(const struct nats_subscription *subscription);
/* Once the client is ready. In a queue group, the denial of a later subscription can hide it. */
bool nats_is_denied(const struct nats_subscription *subscription);
/* Its callback does not run again. Accepts nullptr. */
void nats_unsubscribe(struct nats_subscription *subscription);
/* The same for one made by nats_subscribe, except that what the server has already sent goes to
 * `receive`, with the client for a context. */
void nats_drain(struct nats_subscription *subscription, nats_receiver *receive);
bool nats_is_draining(const struct nats *nats);

/* Sending. */

/* Copies `message` into a queue, and does not wait for the server; a refusal is only logged. Fails
 * with CAUCUS_INVALID, CAUCUS_TOO_LARGE, CAUCUS_OVERLOADED if 64 MiB are waiting, or
 * CAUCUS_UNREACHABLE while the client is in trouble. Nothing is kept for a later connection. */
bool nats_publish(struct nats *nats, const struct nats_outgoing *message,
                  struct caucus_error *error);
/* The same checks, with nothing sent. */
bool nats_can_publish(const struct nats *nats, const struct nats_outgoing *message,
                      struct caucus_error *error);

/* With each of the next four, `done` runs once, later, and the handle is valid until then. `error`
 * is nullptr, one of nats_publish's, CAUCUS_UNREACHABLE if the connection is lost meanwhile,
 * CAUCUS_REFUSED, or CAUCUS_MAYBE_CREATED if the refusal of a later message may have hidden one of
 * this. Only a request that succeeds has a `reply`. */
struct nats_request;
typedef void nats_done(void *context, const struct nats_message *reply,
                       const struct caucus_error *error);

/* Waits for one reply, at a subject that replaces `message->reply`. Also fails with CAUCUS_TIMEOUT,
 * or CAUCUS_NOT_FOUND if there are no responders. */
struct nats_request *nats_request(struct nats *nats, const struct nats_outgoing *message,
                                  double timeout, nats_done *done, void *context);
/* Publishes, and waits until the server has seen it. */
struct nats_request *nats_send(struct nats *nats, const struct nats_outgoing *message,
                               nats_done *done, void *context);
/* Publishes `data` to each of `subjects` (which ends in nullptr), and waits until the server has
 * seen it all. */
struct nats_request *nats_broadcast(struct nats *nats, const char *const *subjects, GBytes *data,
                                    nats_done *done, void *context);
/* Waits until the server has seen all that was published so far. A full queue does not fail it. */
struct nats_request *nats_flush(struct nats *nats, nats_done *done, void *context);
/* `done` does not run. What was queued is still sent. Accepts nullptr. */
void nats_cancel(struct nats_request *request);
