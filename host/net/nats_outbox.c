#include "net/nats_outbox.h"

#include "core/bounds.h"

enum {
    PING_BYTES = 256 * 1024,
    WINDOW_BYTES = 4 * MEBIBYTE,
    MOST_WAITING_BYTES = 64 * MEBIBYTE,
    ORDER_BYTES = 256, /* what a waiting order is taken to cost beyond its data */
};

GString *nats_outbox_output(struct nats_outbox *outbox)
{
    if (!outbox->output)
        outbox->output = g_string_sized_new(511);
    return outbox->output;
}

static void ping(struct nats_outbox *outbox, struct nats_receipt receipt)
{
    receipt.bytes = outbox->unpinged_bytes;
    outbox->unpinged_bytes = outbox->unpinged_id = 0;
    g_queue_push_tail(&outbox->pings, g_memdup2(&receipt, sizeof receipt));
    g_string_append(nats_outbox_output(outbox), "PING\r\n");
}

void nats_outbox_ping(struct nats_outbox *outbox)
{
    ping(outbox, (struct nats_receipt){.id = outbox->unpinged_id});
}

/* Spells as much of `order` as there is room for, and returns whether that was all of it. */
static bool advance(struct nats_outbox *outbox, struct nats_order *order)
{
    if (!outbox->max_payload)
        return false;
    if (outbox->unpinged_bytes && outbox->unpinged_id != order->id)
        nats_outbox_ping(outbox);
    bool too_large = nats_outgoing_size(&order->message) > outbox->max_payload;
    while (*order->subjects && !too_large) {
        if (outbox->unanswered_bytes >= WINDOW_BYTES)
            return false;
        GString *output = nats_outbox_output(outbox);
        size_t before = output->len;
        nats_order_write_next(order, output);
        outbox->unanswered_bytes += output->len - before;
        outbox->unpinged_bytes += output->len - before;
        outbox->unpinged_id = order->id;
        if (outbox->unpinged_bytes >= PING_BYTES)
            nats_outbox_ping(outbox);
    }
    if (order->id || too_large)
        ping(outbox, (struct nats_receipt){order->id, .complete = true, .too_large = too_large});
    return true;
}

void nats_outbox_add(struct nats_outbox *outbox, const struct nats_order *order)
{
    struct nats_order rest = *order;
    if (!outbox->waiting.length && advance(outbox, &rest))
        return;
    struct nats_order *copy = nats_order_copy(&rest);
    list_append(&outbox->waiting, &copy->link, copy);
    outbox->waiting_bytes += ORDER_BYTES + copy->message.length;
}

static void drop_first(struct nats_outbox *outbox)
{
    struct nats_order *order = list_shift(&outbox->waiting);
    outbox->waiting_bytes -= ORDER_BYTES + order->message.length;
    nats_order_free(order);
}

struct nats_receipt nats_outbox_pong(struct nats_outbox *outbox)
{
    g_autofree struct nats_receipt *first = g_queue_pop_head(&outbox->pings);
    struct nats_receipt receipt = first ? *first : (struct nats_receipt){0};
    outbox->unanswered_bytes -= receipt.bytes;
    while (outbox->waiting.length && advance(outbox, outbox->waiting.head->data))
        drop_first(outbox);
    return receipt;
}

size_t nats_outbox_suspect(const struct nats_outbox *outbox)
{
    const struct nats_receipt *first = outbox->pings.head ? outbox->pings.head->data : NULL;
    return first ? first->id : outbox->unpinged_id;
}

bool nats_outbox_is_full(const struct nats_outbox *outbox)
{
    return outbox->waiting_bytes >= MOST_WAITING_BYTES;
}

bool nats_outbox_settle(struct nats_outbox *outbox)
{
    if (outbox->unpinged_bytes)
        nats_outbox_ping(outbox);
    return !outbox->pings.length;
}

void nats_outbox_clear(struct nats_outbox *outbox)
{
    while (outbox->waiting.length)
        drop_first(outbox);
    g_queue_clear_full(&outbox->pings, g_free);
    if (outbox->output)
        g_string_free(outbox->output, TRUE);
}
