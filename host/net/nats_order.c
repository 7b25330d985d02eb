#include "net/nats_order.h"

#include <string.h>

/* Hands out the bytes of a block. Without a block, it only adds them up. */
struct packer {
    char *block;
    size_t used;
};

static void *reserve(struct packer *packer, size_t size)
{
    void *place = packer->block ? packer->block + packer->used : nullptr;
    packer->used += (size + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    return place;
}

static const void *pack(struct packer *packer, const void *data, size_t size)
{
    void *place = reserve(packer, size);
    return place && size ? memcpy(place, data, size) : nullptr;
}

static const char *pack_text(struct packer *packer, const char *text)
{
    return text ? pack(packer, text, strlen(text) + 1) : nullptr;
}

static const char *const *pack_list(struct packer *packer, const char *const *list)
{
    size_t count = list ? g_strv_length((char **)list) + 1 : 0;
    const char **copy = count ? reserve(packer, count * sizeof *copy) : nullptr;
    for (size_t i = 0; i < count; i++) {
        const char *text = pack_text(packer, list[i]);
        if (copy)
            copy[i] = text;
    }
    return copy;
}

static struct nats_order pack_order(struct packer *packer, struct nats_order order)
{
    order.subjects = pack_list(packer, order.subjects);
    order.headers = pack_list(packer, order.headers);
    order.queue = pack_text(packer, order.queue);
    order.reply = pack_text(packer, order.reply);
    order.data = order.shared ? g_bytes_get_data(order.shared, &order.length)
                              : pack(packer, order.data, order.length);
    return order;
}

/* One allocation, since a reply is often three small messages that another thread frees. */
struct nats_order *nats_order_new(const struct nats_order *draft)
{
    struct packer measure = {.used = sizeof *draft};
    pack_order(&measure, *draft);
    struct nats_order *order = g_malloc(measure.used);
    *order = pack_order(&(struct packer){(char *)order, sizeof *order}, *draft);
    if (order->shared)
        g_bytes_ref(order->shared);
    return order;
}

void nats_order_refuse(struct nats_order *order, const char *subject, const char *refusal)
{
    if (order->refusal)
        return;
    order->refused_subject = subject;
    order->refusal = g_strdup(refusal);
}

void nats_order_free(struct nats_order *order)
{
    g_bytes_unref(order->shared);
    g_free(order->refusal);
    g_free(order);
}

void nats_orders_move(GQueue *from, GQueue *to)
{
    for (struct nats_order *order; (order = list_shift(from));)
        list_append(to, &order->link, order);
}

void nats_orders_clear(GQueue *orders)
{
    while (orders->length)
        nats_order_free(list_shift(orders));
}

/* A complaint reads: Permissions Violation for Publish to "a.b" */
static const char *named_subject(const struct nats_order *order, const char *complaint)
{
    const char *lead = order->verb == NATS_VERB_PUBLISH     ? "Publish to \""
                       : order->verb == NATS_VERB_SUBSCRIBE ? "Subscription to \""
                                                            : nullptr;
    const char *name = lead ? strstr(complaint, lead) : nullptr;
    if (!name)
        return nullptr;
    name += strlen(lead);
    for (const char *const *subject = order->subjects; *subject; subject++)
        if (g_str_has_prefix(name, *subject) && name[strlen(*subject)] == '"')
            return *subject;
    return nullptr;
}

bool nats_orders_blame(GQueue *orders, const char *complaint)
{
    bool doubt = false, news = false;
    for (GList *each = orders->tail; each; each = each->prev) {
        struct nats_order *order = each->data;
        const char *subject = named_subject(order, complaint);
        news |= subject && order->verb == NATS_VERB_SUBSCRIBE && !order->refusal;
        doubt |= subject != nullptr;
        if (subject ||
            (doubt && order->verb == NATS_VERB_PUBLISH && order->confirm && *order->subjects))
            nats_order_refuse(order, subject, complaint);
    }
    return news;
}
