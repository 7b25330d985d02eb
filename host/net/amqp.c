/* The thread of a connection to RabbitMQ, and the two queues between it and the loop. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/amqp_wire.h"
#include "net/redial.h"

enum { PLAIN_PORT = 5672, TLS_PORT = 5671, FAREWELL_SECONDS = 1 };

/* A note that owns its contents. */
struct copy {
    int kind;
    unsigned connection;
    struct amqp_note note;
    GList link;
};

struct amqp {
    /* The loop's. */
    amqp_listener *listener;
    void *context;
    unsigned connection; /* the last that it has heard of */
    pthread_t thread;

    /* The thread's. */
    struct amqp_address address;
    unsigned connections;

    int doorbell;     /* wakes the thread */
    uv_async_t *bell; /* wakes the loop; not once `closing` */
    atomic_int owners;
    atomic_bool closing;
    pthread_mutex_t lock; /* guards the rest, and the setting of `closing` */
    GQueue orders, news;
    size_t backlog;
};

static struct copy *copy_note(int kind, unsigned connection, const struct amqp_note *note)
{
    struct copy *copy = g_new(struct copy, 1);
    *copy = (struct copy){.kind = kind, .connection = connection, .note = *note};
    copy->note.error = g_memdup2(note->error, sizeof *note->error);
    copy->note.queue = g_strdup(note->queue);
    copy->note.correlation_id = g_strdup(note->correlation_id);
    copy->note.reply_to = g_strdup(note->reply_to);
    copy->note.traceparent = g_strdup(note->traceparent);
    copy->note.body =
        note->body ? memcpy(g_malloc(note->length + 1), note->body, note->length) : nullptr;
    return copy;
}

static void free_copy(struct copy *copy)
{
    const struct amqp_note *note = &copy->note;
    const void *owned[] = {
        note->error, note->queue, note->correlation_id, note->reply_to, note->traceparent,
        note->body,  copy};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free((void *)owned[i]);
}

static void free_copies(GQueue *copies)
{
    while (copies->head)
        free_copy(list_shift(copies));
}

static void release(struct amqp *amqp)
{
    if (--amqp->owners > 0)
        return;
    free_copies(&amqp->orders);
    free_copies(&amqp->news);
    g_free(amqp->address.host);
    g_free(amqp->address.user);
    g_free(amqp->address.password);
    g_free(amqp->address.virtual_host);
    g_free(amqp->address.ca_file);
    close(amqp->doorbell);
    pthread_mutex_destroy(&amqp->lock);
    g_free(amqp);
}

/* The thread */

static void report(void *context, enum amqp_news news, const struct amqp_note *note)
{
    struct amqp *amqp = context;
    struct copy *copy = copy_note(news, amqp->connections, note);
    pthread_mutex_lock(&amqp->lock);
    if (!amqp->closing && !amqp->news.head)
        uv_async_send(amqp->bell);
    list_append(&amqp->news, &copy->link, copy);
    pthread_mutex_unlock(&amqp->lock);
}

/* Sets `*last` if no more will come. */
static GQueue take_orders(struct amqp *amqp, bool *last)
{
    eventfd_t rings;
    pthread_mutex_lock(&amqp->lock);
    GQueue orders = amqp->orders;
    *last = amqp->closing;
    if (orders.head && !*last)
        eventfd_read(amqp->doorbell, &rings);
    g_queue_init(&amqp->orders);
    amqp->backlog = 0;
    pthread_mutex_unlock(&amqp->lock);
    return orders;
}

/* Returns true once asked to close. */
static bool serve(struct amqp *amqp, struct amqp_wire *wire, struct caucus_error *error)
{
    bool well = true, last = false;
    while (well && !last) {
        well = amqp_wire_listen(wire, amqp->doorbell, error);
        GQueue orders = take_orders(amqp, &last);
        for (struct copy *order; (order = list_shift(&orders)); free_copy(order))
            if (well && order->connection == amqp->connections)
                well = amqp_wire_obey(wire, order->kind, &order->note, error);
    }
    return well;
}

static void rest(struct amqp *amqp, double seconds)
{
    bool last = false;
    double end = clock_steady() + seconds;
    while (!last && clock_steady() < end) {
        int milliseconds = (int)(MAX(end - clock_steady(), 0) * 1000) + 1;
        poll(&(struct pollfd){amqp->doorbell, .events = POLLIN}, 1, milliseconds);
        GQueue stale = take_orders(amqp, &last);
        free_copies(&stale);
    }
}

static void *run(void *data)
{
    struct amqp *amqp = data;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (struct redial redial = {}; !amqp->closing;) {
        struct caucus_error error = {};
        struct amqp_wire *wire = amqp_wire_open(&amqp->address, report, amqp, &error);
        if (wire) {
            redial_connected(&redial);
            amqp->connections++;
            report(amqp, NEWS_UP, &(struct amqp_note){});
            amqp_wire_close(wire, serve(amqp, wire, &error));
        }
        report(amqp, NEWS_DOWN, &(struct amqp_note){.error = &error});
        rest(amqp, redial_delay(&redial));
    }
    release(amqp);
    return nullptr;
}

/* The loop */

static void on_bell(uv_async_t *bell)
{
    struct amqp *amqp = bell->data;
    pthread_mutex_lock(&amqp->lock);
    GQueue news = amqp->news;
    g_queue_init(&amqp->news);
    pthread_mutex_unlock(&amqp->lock);
    for (struct copy *copy; (copy = list_shift(&news)); free_copy(copy)) {
        amqp->connection = copy->connection;
        amqp->listener(amqp->context, copy->kind, &copy->note);
    }
}

void amqp_order(struct amqp *amqp, enum amqp_order order, const struct amqp_note *note)
{
    struct copy *copy = copy_note(order, amqp->connection, note);
    pthread_mutex_lock(&amqp->lock);
    if (!amqp->orders.head)
        eventfd_write(amqp->doorbell, 1);
    list_append(&amqp->orders, &copy->link, copy);
    amqp->backlog += sizeof *copy + note->length;
    pthread_mutex_unlock(&amqp->lock);
}

size_t amqp_backlog(struct amqp *amqp)
{
    pthread_mutex_lock(&amqp->lock);
    size_t backlog = amqp->backlog;
    pthread_mutex_unlock(&amqp->lock);
    return backlog;
}

static struct amqp_address address_of(const struct url *url, const char *ca_file)
{
    bool tls = g_str_equal(url->scheme, "amqps");
    return (struct amqp_address){.host = g_strdup(url->host),
                                 .user = g_strdup(url->user ? url->user : "guest"),
                                 .password = g_strdup(url->password ? url->password : "guest"),
                                 .virtual_host = g_strdup(url->path ? url->path : "/"),
                                 .ca_file = g_strdup(ca_file),
                                 .port = url->port >= 0 ? url->port
                                         : tls          ? TLS_PORT
                                                        : PLAIN_PORT,
                                 .tls = tls};
}

struct amqp *amqp_new(struct loop *loop, const struct url *url, const char *ca_file,
                      amqp_listener *listener, void *context)
{
    struct amqp *amqp = g_new(struct amqp, 1);
    *amqp = (struct amqp){.listener = listener,
                          .context = context,
                          .address = address_of(url, ca_file),
                          .doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                          .bell = g_new(uv_async_t, 1),
                          .owners = 2};
    pthread_mutex_init(&amqp->lock, nullptr);
    uv_async_init(loop_uv(loop), amqp->bell, on_bell);
    amqp->bell->data = amqp;
    if (amqp->doorbell < 0 || pthread_create(&amqp->thread, nullptr, run, amqp) != 0)
        g_error("cannot start a thread for RabbitMQ"); /* it is out of memory, in effect */
    return amqp;
}

static void free_handle(uv_handle_t *handle)
{
    g_free(handle);
}

void amqp_free(struct amqp *amqp)
{
    pthread_mutex_lock(&amqp->lock);
    amqp->closing = true;
    eventfd_write(amqp->doorbell, 1);
    pthread_mutex_unlock(&amqp->lock);
    uv_close((uv_handle_t *)amqp->bell, free_handle);

    /* A silent server can hold the thread up. It is then left to end by itself. */
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += FAREWELL_SECONDS;
    if (pthread_timedjoin_np(amqp->thread, nullptr, &deadline) != 0)
        pthread_detach(amqp->thread);
    release(amqp);
}
