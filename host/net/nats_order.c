#include "net/nats_order.h"

#include <string.h>

struct nats_order *nats_order_new(enum nats_verb verb, const char *const *subjects, GBytes *message)
{
    struct nats_order *order = g_new(struct nats_order, 1);
    *order = (struct nats_order){
        .verb = verb, .subjects = g_strdupv((char **)subjects), .message = message};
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
    g_strfreev(order->subjects);
    g_free(order->queue);
    g_free(order->reply);
    g_strfreev(order->headers);
    g_bytes_unref(order->message);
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
    const char *lead = order->verb == NATS_VERB_PUBLISH ? "Publish to \"" : "Subscription to \"";
    const char *name = order->verb == NATS_VERB_UNSUBSCRIBE ? NULL : strstr(complaint, lead);
    if (!name)
        return NULL;
    name += strlen(lead);
    for (char **subject = order->subjects; *subject; subject++)
        if (g_str_has_prefix(name, *subject) && name[strlen(*subject)] == '"')
            return *subject;
    return NULL;
}

bool nats_orders_blame(GQueue *orders, const char *complaint)
{
    bool doubt = false, news = false;
    for (GList *each = orders->tail; each; each = each->prev) {
        struct nats_order *order = each->data;
        const char *subject = named_subject(order, complaint);
        news |= subject && order->verb == NATS_VERB_SUBSCRIBE && !order->refusal;
        doubt |= subject != NULL;
        if (subject ||
            (doubt && order->verb == NATS_VERB_PUBLISH && order->confirm && *order->subjects))
            nats_order_refuse(order, subject, complaint);
    }
    return news;
}
