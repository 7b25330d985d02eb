#include "net/nats_wire.h"

#include <stdlib.h>

#include "core/error.h"

enum {
    FLUSH_MS = 7000,
    PUSH_MS = 1,
    MOST_PROBES = 10, /* a batch; each holds up the subscriptions that were allowed */
    MOST_DRAINS = 64, /* at once; nats.c gives each a thread */
};

static natsStatus subscribe(struct nats_wire *wire, const struct nats_order *order,
                            const char *subject)
{
    void *route = wire->new_route(wire, order->id);
    natsSubscription *subscription;
    natsStatus status =
        order->queue ? natsConnection_QueueSubscribe(&subscription, wire->connection, subject,
                                                     order->queue, wire->receive, route)
                     : natsConnection_Subscribe(&subscription, wire->connection, subject,
                                                wire->receive, route);
    if (status == NATS_OK) {
        g_hash_table_insert(wire->subscriptions, GSIZE_TO_POINTER(order->id), subscription);
        natsSubscription_SetPendingLimits(subscription, -1, -1); /* `receive` is the one bound */
        status = natsSubscription_SetOnCompleteCB(subscription, wire->free_route, route);
    }
    if (status != NATS_OK)
        wire->free_route(route);
    return status;
}

static natsStatus publish(struct nats_wire *wire, const struct nats_order *order,
                          const char *subject)
{
    if (!order->reply && !order->headers)
        return natsConnection_Publish(wire->connection, subject, order->data, (int)order->length);
    natsMsg *message = nullptr;
    natsStatus status =
        natsMsg_Create(&message, subject, order->reply, order->data, (int)order->length);
    for (const char *const *header = order->headers; status == NATS_OK && header && *header;
         header += 2)
        status = natsMsgHeader_Add(message, header[0], header[1]);
    if (status == NATS_OK)
        status = natsConnection_PublishMsg(wire->connection, message);
    natsMsg_Destroy(message);
    return status;
}

static void await_drains(struct nats_wire *wire)
{
    for (unsigned i = 0; i < wire->draining->len; i++)
        natsSubscription_WaitForDrainCompletion(wire->draining->pdata[i], FLUSH_MS);
    g_ptr_array_set_size(wire->draining, 0);
}

static natsStatus drain(struct nats_wire *wire, size_t id)
{
    void *subscription;
    g_hash_table_steal_extended(wire->subscriptions, GSIZE_TO_POINTER(id), nullptr, &subscription);
    if (wire->draining->len == MOST_DRAINS)
        await_drains(wire);
    g_ptr_array_add(wire->draining, subscription);
    return natsSubscription_DrainTimeout(subscription, FLUSH_MS);
}

static natsStatus carry_out(struct nats_wire *wire, const struct nats_order *order,
                            const char *subject)
{
    switch (order->verb) {
    case NATS_VERB_SUBSCRIBE: return subscribe(wire, order, subject);
    case NATS_VERB_PUBLISH: return publish(wire, order, subject);
    case NATS_VERB_DRAIN: return drain(wire, order->id);
    case NATS_VERB_UNSUBSCRIBE:
        g_hash_table_remove(wire->subscriptions, GSIZE_TO_POINTER(order->id));
    }
    return NATS_OK;
}

/* Fails only if the connection does. */
static natsStatus send_order(struct nats_wire *wire, struct nats_order *order)
{
    natsStatus status = NATS_OK;
    for (const char *const *subject = order->subjects; *subject && status == NATS_OK; subject++) {
        status = *wire->abandoned ? NATS_CONNECTION_CLOSED : carry_out(wire, order, *subject);
        if (status == NATS_MAX_PAYLOAD) {
            nats_order_refuse(order, *subject,
                              "the message is larger than the server's max_payload");
            return NATS_OK;
        }
    }
    return status;
}

static bool blame(struct nats_wire *wire, GQueue *batch)
{
    const char *complaint = nullptr;
    return natsConnection_GetLastError(wire->connection, &complaint) == NATS_NOT_PERMITTED &&
           nats_orders_blame(batch, complaint);
}

/* Brings out a refusal that a later one hid, by briefly asking for the other subjects again. Not
 * for queue groups, where a second member would take messages away. */
static natsStatus probe(struct nats_wire *wire, const GQueue *batch)
{
    LIST_EACH(each, batch) {
        const struct nats_order *order = each->data;
        if (order->verb != NATS_VERB_SUBSCRIBE || order->refusal || order->queue)
            continue;
        for (const char *const *subject = order->subjects; *subject; subject++) {
            natsSubscription *second = nullptr;
            natsConnection_SubscribeSync(&second, wire->connection, *subject);
            natsSubscription_Destroy(second);
        }
    }
    return natsConnection_FlushTimeout(wire->connection, FLUSH_MS);
}

static natsStatus confirm(struct nats_wire *wire, GQueue *batch)
{
    natsStatus status = natsConnection_FlushTimeout(wire->connection, FLUSH_MS);
    for (int i = 0; status == NATS_OK && blame(wire, batch) && i < MOST_PROBES; i++)
        status = probe(wire, batch);
    return status;
}

/* Left alone, nats.c would hold the batch back for a millisecond. Only a flush writes it now, and
 * nothing depends on the answer to this one. */
static natsStatus push(struct nats_wire *wire, GQueue *batch)
{
    natsStatus status = natsConnection_FlushTimeout(wire->connection, PUSH_MS);
    blame(wire, batch);
    return status == NATS_TIMEOUT ? NATS_OK : status;
}

natsStatus nats_wire_send(struct nats_wire *wire, GQueue *batch, bool last)
{
    bool wanted = last; /* or closing the socket could discard the end of it */
    LIST_EACH(each, batch) {
        struct nats_order *order = each->data;
        natsStatus status = send_order(wire, order);
        if (status != NATS_OK)
            return status;
        wanted |= order->confirm;
    }
    await_drains(wire);
    return wanted ? confirm(wire, batch) : push(wire, batch);
}

char **nats_wire_peers(const struct nats_wire *wire)
{
    char **found = nullptr;
    int count = 0;
    natsConnection_GetDiscoveredServers(wire->connection, &found, &count);
    char **peers = g_new0(char *, (size_t)count + 1);
    for (int i = 0; i < count; i++) {
        peers[i] = g_strdup(found[i]);
        free(found[i]);
    }
    free((void *)found);
    return peers;
}

static void explain_loss(struct nats_wire *wire, natsStatus status, struct caucus_error *error)
{
    const char *complaint = nullptr;
    natsStatus last = natsConnection_GetLastError(wire->connection, &complaint);
    if (status == NATS_TIMEOUT || last == NATS_STALE_CONNECTION)
        fail(error, CAUCUS_TIMEOUT, "the server stopped answering");
    else if (last == NATS_ERR || last == NATS_CONNECTION_AUTH_FAILED)
        fail(error, CAUCUS_UNREACHABLE, "the server hung up: %s", complaint);
    else
        fail(error, CAUCUS_UNREACHABLE, "the server closed the connection");
}

static void destroy_subscription(void *subscription)
{
    natsSubscription_Destroy(subscription);
}

void nats_wire_open(struct nats_wire *wire)
{
    wire->subscriptions = g_hash_table_new_full(nullptr, nullptr, nullptr, destroy_subscription);
    wire->draining = g_ptr_array_new_with_free_func(destroy_subscription);
}

void nats_wire_close(struct nats_wire *wire, natsStatus status, struct caucus_error *error)
{
    natsConnection_Close(wire->connection); /* first, so that unsubscribing writes nothing */
    explain_loss(wire, status, error);
    g_hash_table_destroy(wire->subscriptions);
    g_ptr_array_unref(wire->draining);
    natsConnection_Destroy(wire->connection);
}
