/* Sending on a NATS client, and waiting for what comes of it. */
#include "net/nats_client.h"

#include "core/error.h"

struct nats_request {
    struct nats *nats;
    size_t id;
    struct nats_subscription *inbox; /* nullptr if it waits only for the server */
    struct timer deadline;
    struct caucus_error *error; /* what the deadline reports in place of a timeout */
    nats_done *done;
    void *context;
};

static bool fail_away(const struct nats *nats, struct caucus_error *error)
{
    return fail(error, CAUCUS_UNREACHABLE, "NATS at %s is unavailable: %s", nats->access.url->text,
                nats->trouble.message);
}

static bool has_room(const struct nats *nats, struct caucus_error *error)
{
    if (nats_trouble(nats))
        return fail_away(nats, error);
    return !nats_link_is_full(nats->link) ||
           fail(error, CAUCUS_OVERLOADED, "too much is waiting to be sent to NATS");
}

bool nats_can_publish(const struct nats *nats, const struct nats_outgoing *message,
                      struct caucus_error *error)
{
    if (!nats_outgoing_check(message, error))
        return false;
    size_t size = nats_outgoing_size(message);
    if (nats->max_payload && size > nats->max_payload)
        return fail(error, CAUCUS_TOO_LARGE,
                    "the message has %zu bytes, and the server's max_payload is %zu", size,
                    nats->max_payload);
    return has_room(nats, error);
}

/* `request` may be nullptr. */
static bool publish(struct nats *nats, const struct nats_outgoing *message,
                    const struct nats_request *request, struct caucus_error *error)
{
    if (!nats_can_publish(nats, message, error))
        return false;
    struct nats_order order = {NATS_VERB_PUBLISH,
                               request ? request->id : 0,
                               .confirm = request && !request->inbox,
                               .subjects = (const char *const[]){message->subject, nullptr},
                               .reply = message->reply,
                               .headers = message->headers,
                               .data = message->data,
                               .length = message->length};
    nats_link_send(nats->link, nats_order_new(&order));
    return true;
}

bool nats_publish(struct nats *nats, const struct nats_outgoing *message,
                  struct caucus_error *error)
{
    return publish(nats, message, nullptr, error);
}

void nats_cancel(struct nats_request *request)
{
    if (!request)
        return;
    g_hash_table_remove(request->nats->requests, GSIZE_TO_POINTER(request->id));
    nats_unsubscribe(request->inbox);
    timer_stop(request->nats->loop, &request->deadline);
    g_free(request->error);
    g_free(request);
}

static void finish(struct nats_request *request, const struct nats_message *reply,
                   const struct caucus_error *error)
{
    nats_done *done = request->done;
    void *context = request->context;
    nats_cancel(request);
    done(context, reply, error);
}

static void on_deadline(struct timer *timer)
{
    struct nats_request *request = OWNER(timer, struct nats_request, deadline);
    struct caucus_error error;
    if (request->error)
        error = *request->error;
    else
        fail(&error, CAUCUS_TIMEOUT, "no reply in time");
    finish(request, nullptr, &error);
}

static void fail_soon(struct nats_request *request, const struct caucus_error *error)
{
    if (request->error)
        return;
    request->error = g_memdup2(error, sizeof *error);
    timer_start(request->nats->loop, &request->deadline, 0);
}

static struct nats_request *new_request(struct nats *nats, nats_done *done, void *context)
{
    struct nats_request *request = g_new(struct nats_request, 1);
    *request = (struct nats_request){.nats = nats,
                                     .id = ++nats->last_id,
                                     .deadline.fire = on_deadline,
                                     .done = done,
                                     .context = context};
    g_hash_table_insert(nats->requests, GSIZE_TO_POINTER(request->id), request);
    return request;
}

static void on_reply(void *request, const struct nats_message *reply)
{
    if (nats_status(reply) != NATS_STATUS_NO_RESPONDERS) {
        finish(request, reply, nullptr);
        return;
    }
    struct caucus_error error;
    fail(&error, CAUCUS_NOT_FOUND, "nobody is listening");
    finish(request, nullptr, &error);
}

struct nats_request *nats_request(struct nats *nats, const struct nats_outgoing *message,
                                  double timeout, nats_done *done, void *context)
{
    struct nats_request *request = new_request(nats, done, context);
    request->inbox = nats_inbox(nats, on_reply, request);
    timer_start(nats->loop, &request->deadline, timeout);
    struct nats_outgoing asking = *message;
    asking.reply = nats_subject(request->inbox);
    struct caucus_error error;
    if (!publish(nats, &asking, request, &error))
        fail_soon(request, &error);
    return request;
}

struct nats_request *nats_send(struct nats *nats, const struct nats_outgoing *message,
                               nats_done *done, void *context)
{
    struct nats_request *request = new_request(nats, done, context);
    struct caucus_error error;
    if (!publish(nats, message, request, &error))
        fail_soon(request, &error);
    return request;
}

struct nats_request *nats_broadcast(struct nats *nats, const char *const *subjects, GBytes *data,
                                    nats_done *done, void *context)
{
    struct nats_request *request = new_request(nats, done, context);
    struct caucus_error error;
    bool good = has_room(nats, &error);
    for (const char *const *subject = subjects; good && *subject; subject++)
        good = nats_outgoing_check(&(struct nats_outgoing){.subject = *subject}, &error);
    if (!good) {
        fail_soon(request, &error);
        return request;
    }
    struct nats_order order = {NATS_VERB_PUBLISH, request->id, .confirm = true,
                               .subjects = subjects, .shared = data};
    nats_link_send(nats->link, nats_order_new(&order));
    return request;
}

struct nats_request *nats_flush(struct nats *nats, nats_done *done, void *context)
{
    struct nats_request *request = new_request(nats, done, context);
    if (nats_trouble(nats)) {
        struct caucus_error error;
        fail_away(nats, &error);
        fail_soon(request, &error);
        return request;
    }
    struct nats_order order = {NATS_VERB_PUBLISH, request->id, .confirm = true,
                               .subjects = (const char *const[]){nullptr}};
    nats_link_send(nats->link, nats_order_new(&order));
    return request;
}

void nats_requests_answer(struct nats *nats, const struct nats_order *order)
{
    struct nats_request *request = g_hash_table_lookup(nats->requests, GSIZE_TO_POINTER(order->id));
    if (!request)
        return;
    struct caucus_error error;
    if (order->refusal)
        fail(&error, order->refused_subject ? CAUCUS_REFUSED : CAUCUS_MAYBE_CREATED, "%s",
             order->refusal);
    finish(request, nullptr, order->refusal ? &error : nullptr);
}

void nats_requests_fail(struct nats *nats)
{
    struct caucus_error error;
    fail_away(nats, &error);
    g_autoptr(GList) requests = g_hash_table_get_values(nats->requests);
    for (GList *each = requests; each; each = each->next)
        fail_soon(each->data, &error);
}

void nats_requests_cancel(struct nats *nats)
{
    g_autoptr(GList) requests = g_hash_table_get_values(nats->requests);
    for (GList *each = requests; each; each = each->next)
        nats_cancel(each->data);
}
