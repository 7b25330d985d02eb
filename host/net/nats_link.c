#include "net/nats_link.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "core/bounds.h"
#include "core/clock.h"
#include "core/error.h"
#include "net/nats_dial.h"
#include "net/nats_wire.h"
#include "net/tls.h"

enum {
    INBOX_BYTES = 128 * MEBIBYTE,
    OUTBOX_BYTES = 64 * MEBIBYTE,
    MESSAGE_BYTES = 256, /* what a message is taken to cost beyond its data */
};

/* nats.c's own deadline covers neither the name lookup nor the TLS handshake. */
constexpr double DIAL_SECONDS = 12;

struct arrival {
    size_t subscription;
    natsMsg *message;
};

/* What the loop has yet to hear of, in the order in which it is told. */
struct news {
    size_t max_payload; /* set when the link has come up */
    GArray *arrivals;
    size_t bytes, overflow;
    GQueue answered;
    bool down;
};

/* Each of these holds a reference: the owner, the thread, the connection, each subscription, and a
 * post on its way to the loop. */
struct nats_link {
    atomic_uint references;
    struct loop *loop;

    /* The loop's. */
    struct nats_listener listener;
    pthread_t thread;
    bool has_thread;
    struct timer deadline;
    GQueue outbox;
    struct job hand_over; /* the outbox, so that the thread is woken once for many orders */

    /* The thread's. */
    struct nats_dial dial;
    struct nats_wire wire;
    struct caucus_error error; /* the loop's, once it is told `down` */
    char **peers;              /* the same */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    GQueue orders;
    struct news news;
    bool posted, lost;
    atomic_bool closed;    /* by the owner; after that the loop may be gone */
    atomic_bool abandoned; /* closed, and nothing more may be sent */
    atomic_size_t backlog; /* the cost of the orders that are not sent yet */
};

/* Tells on_message whose message it has. */
struct route {
    struct nats_link *link;
    size_t subscription;
};

static struct news no_news()
{
    return (struct news){.arrivals = g_array_new(FALSE, FALSE, sizeof(struct arrival))};
}

static void clear_news(struct news *news)
{
    for (unsigned i = 0; i < news->arrivals->len; i++)
        natsMsg_Destroy(g_array_index(news->arrivals, struct arrival, i).message);
    g_array_free(news->arrivals, TRUE);
    nats_orders_clear(&news->answered);
}

static size_t cost(const struct nats_order *order)
{
    return MESSAGE_BYTES + order->length;
}

static struct nats_link *retain(struct nats_link *link)
{
    link->references++;
    return link;
}

static void release(void *context)
{
    struct nats_link *link = context;
    if (--link->references > 0)
        return;
    clear_news(&link->news);
    nats_orders_clear(&link->orders);
    nats_dial_clear(&link->dial);
    g_strfreev(link->peers);
    pthread_cond_destroy(&link->wake);
    pthread_mutex_destroy(&link->lock);
    g_free(link);
}

static void tell(struct nats_link *link, const struct news *news)
{
    const struct nats_listener *listener = &link->listener;
    if (news->max_payload) {
        timer_stop(link->loop, &link->deadline);
        listener->up(listener->context, news->max_payload);
    }
    for (unsigned i = 0; i < news->arrivals->len; i++) {
        struct arrival arrival = g_array_index(news->arrivals, struct arrival, i);
        const char *data = natsMsg_GetData(arrival.message);
        struct nats_message message = {
            natsMsg_GetSubject(arrival.message), natsMsg_GetReply(arrival.message),
            data ? data : "", (size_t)natsMsg_GetDataLength(arrival.message), arrival.message};
        listener->message(listener->context, arrival.subscription, &message);
    }
    if (news->overflow)
        listener->overflowed(listener->context, news->overflow);
    LIST_EACH(each, &news->answered)
        listener->answered(listener->context, each->data);
    if (news->down)
        listener->down(listener->context, &link->error, link->peers);
}

static void take_news(void *context)
{
    struct nats_link *link = context;
    pthread_mutex_lock(&link->lock);
    struct news news = link->news;
    link->news = no_news();
    link->posted = false;
    pthread_mutex_unlock(&link->lock);

    if (!link->closed)
        tell(link, &news);
    clear_news(&news);
    release(link);
}

/* Ends a change to the news. */
static void post_and_unlock(struct nats_link *link)
{
    if (!link->posted && !link->closed)
        loop_post(link->loop, take_news, retain(link));
    link->posted = true;
    pthread_mutex_unlock(&link->lock);
}

/* On a thread that all connections share, so it must never wait for the loop. */
static void on_message(natsConnection *, natsSubscription *, natsMsg *message, void *context)
{
    const struct route *route = context;
    struct nats_link *link = route->link;
    pthread_mutex_lock(&link->lock);
    if (link->news.bytes < INBOX_BYTES) {
        link->news.bytes += (size_t)natsMsg_GetDataLength(message) + MESSAGE_BYTES;
        g_array_append_vals(link->news.arrivals, &(struct arrival){route->subscription, message},
                            1);
    } else {
        link->news.overflow++;
        natsMsg_Destroy(message);
    }
    post_and_unlock(link);
}

static void on_closed(natsConnection *, void *context)
{
    struct nats_link *link = context;
    pthread_mutex_lock(&link->lock);
    link->lost = true;
    pthread_cond_signal(&link->wake);
    pthread_mutex_unlock(&link->lock);
    release(link);
}

static void free_route(void *context)
{
    struct route *route = context;
    release(route->link);
    g_free(route);
}

static void *new_route(struct nats_wire *wire, size_t subscription)
{
    struct route *route = g_new(struct route, 1);
    *route = (struct route){retain(OWNER(wire, struct nats_link, wire)), subscription};
    return route;
}

static void report(struct nats_link *link, GQueue *batch)
{
    GQueue answered = G_QUEUE_INIT;
    for (struct nats_order *order; (order = list_shift(batch));) {
        link->backlog -= cost(order);
        if (order->confirm || order->refusal)
            list_append(&answered, &order->link, order);
        else
            nats_order_free(order);
    }
    if (!answered.length)
        return;
    pthread_mutex_lock(&link->lock);
    nats_orders_move(&answered, &link->news.answered);
    post_and_unlock(link);
}

static bool wait_for_orders(struct nats_link *link, GQueue *batch)
{
    pthread_mutex_lock(&link->lock);
    while (!link->orders.length && !link->lost && !link->closed)
        pthread_cond_wait(&link->wake, &link->lock);
    nats_orders_move(&link->orders, batch);
    bool go_on = batch->length && !link->lost;
    pthread_mutex_unlock(&link->lock);
    return go_on;
}

static void serve(struct nats_link *link)
{
    int64_t max_payload = natsConnection_GetMaxPayload(link->wire.connection);
    pthread_mutex_lock(&link->lock);
    link->news.max_payload = max_payload > 0 ? (size_t)max_payload : MEBIBYTE;
    post_and_unlock(link);

    nats_wire_open(&link->wire);
    GQueue batch = G_QUEUE_INIT;
    natsStatus status = NATS_OK;
    while (wait_for_orders(link, &batch) &&
           (status = nats_wire_send(&link->wire, &batch, link->closed)) == NATS_OK)
        report(link, &batch);
    nats_orders_clear(&batch);
    link->peers = nats_wire_peers(&link->wire);
    nats_wire_close(&link->wire, status, &link->error);
}

static void report_down(struct nats_link *link)
{
    pthread_mutex_lock(&link->lock);
    link->news.down = true;
    post_and_unlock(link);
}

static void *run(void *context)
{
    struct nats_link *link = context;
    sigset_t all; /* the library's threads inherit this; a signal would break their polls */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);

    link->wire.connection = nats_dial(&link->dial, on_closed, retain(link), &link->error);
    if (link->wire.connection)
        serve(link);
    else
        link->references--; /* on_closed will not run */
    report_down(link);
    release(link);
    return nullptr;
}

static void on_deadline(struct timer *timer)
{
    struct nats_link *link = OWNER(timer, struct nats_link, deadline);
    struct caucus_error error;
    fail(&error, CAUCUS_TIMEOUT, "no answer in %g s", DIAL_SECONDS);
    link->listener.down(link->listener.context, &error, nullptr);
}

static void hand_over(struct job *job)
{
    struct nats_link *link = OWNER(job, struct nats_link, hand_over);
    pthread_mutex_lock(&link->lock);
    nats_orders_move(&link->outbox, &link->orders);
    pthread_mutex_unlock(&link->lock);
    pthread_cond_signal(&link->wake);
}

struct nats_link *nats_link_open(struct loop *loop, struct nats_access access, const char *peer,
                                 const char *ca_file, struct nats_listener listener)
{
    tls_init();
    struct nats_link *link = g_new(struct nats_link, 1);
    *link = (struct nats_link){.references = 2,
                               .loop = loop,
                               .listener = listener,
                               .deadline.fire = on_deadline,
                               .hand_over.run = hand_over,
                               .dial = nats_dial_copy(access, peer, ca_file),
                               .wire = {.abandoned = &link->abandoned,
                                        .receive = on_message,
                                        .new_route = new_route,
                                        .free_route = free_route},
                               .news = no_news()};
    pthread_mutex_init(&link->lock, nullptr);
    pthread_cond_init(&link->wake, nullptr);
    timer_start(loop, &link->deadline, DIAL_SECONDS);
    int status = pthread_create(&link->thread, nullptr, run, link);
    link->has_thread = status == 0;
    if (!link->has_thread) {
        link->references--;
        fail(&link->error, CAUCUS_FAILED, "cannot start a thread: %s", g_strerror(status));
        report_down(link);
    }
    return link;
}

void nats_link_close(struct nats_link *link, double patience)
{
    timer_stop(link->loop, &link->deadline);
    job_cancel(link->loop, &link->hand_over);
    pthread_mutex_lock(&link->lock);
    nats_orders_move(&link->outbox, &link->orders);
    link->closed = true;
    pthread_cond_signal(&link->wake);
    pthread_mutex_unlock(&link->lock);

    double seconds, fraction = modf(clock_wall() + patience, &seconds);
    struct timespec until = {(time_t)seconds, (long)(fraction * 1e9)};
    if (link->has_thread && pthread_timedjoin_np(link->thread, nullptr, &until) != 0)
        pthread_detach(link->thread);
    link->abandoned = true;
    release(link);
}

void nats_link_send(struct nats_link *link, struct nats_order *order)
{
    link->backlog += cost(order);
    list_append(&link->outbox, &order->link, order);
    job_queue(link->loop, &link->hand_over);
}

bool nats_link_is_full(const struct nats_link *link)
{
    return link->backlog >= OUTBOX_BYTES;
}
