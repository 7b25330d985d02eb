#include "net/nats_order.h"

#include <string.h>

enum { LONGEST_SUBJECT = 1024 }; /* the server hangs up on a command line of 4 KiB */

bool nats_is_plain_subject(const char *subject)
{
    if (*subject == '$' || g_str_has_prefix(subject, "_INBOX.") ||
        strlen(subject) > LONGEST_SUBJECT)
        return false;
    char previous = '.';
    for (const char *at = subject; *at; previous = *at++)
        if (g_ascii_iscntrl(*at) || strchr(" *>", *at) || (*at == '.' && previous == '.'))
            return false;
    return previous != '.';
}

struct nats_order *nats_order_new(enum nats_verb verb, const char *const *subjects, GBytes *message)
{
    struct nats_order *order = g_new(struct nats_order, 1);
    *order = (struct nats_order){.verb = verb,
                                 .subjects = g_strdupv((char **)subjects),
                                 .message = message ? g_bytes_ref(message) : NULL};
    return order;
}

void nats_order_refuse(struct nats_order *order, const char *subject, const char *refusal)
{
    if (order->refusal)
        return;
    order->refused_subject = subject;
    order->refusal = g_strdup(refusal);
}

void nats_orders_move(GQueue *from, GQueue *to)
{
    for (struct nats_order *order; (order = list_shift(from));)
        list_append(to, &order->link, order);
}

void nats_orders_clear(GQueue *orders)
{
    for (struct nats_order *order; (order = list_shift(orders));) {
        g_strfreev(order->subjects);
        g_bytes_unref(order->message);
        g_free(order->refusal);
        g_free(order);
    }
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
        if (subject || (doubt && order->verb == NATS_VERB_PUBLISH))
            nats_order_refuse(order, subject, complaint);
    }
    return news;
}
