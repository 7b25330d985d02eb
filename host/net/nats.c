/* Each attempt to connect is a new link: nats.c's own reconnecting can give up for good, and holds
 * back messages that the caller has been told were not sent. */
#include "net/nats_client.h"

#include "core/text.h"

/* Credentials for the Agent Fabric allow no other inboxes. */
#define INBOX_PREFIX "_INBOX.agents."

/* For a clean goodbye to a server that is there. */
constexpr double CLOSE_SECONDS = 0.2;

struct nats_subscription {
    struct nats *nats;
    size_t id; /* 0 for an inbox that shares a subscription */
    char *subject, *queue;
    nats_receiver *receive;
    void *context;
    bool denied; /* when the server last answered for it */
    GList link;  /* while it drains */
};

bool nats_is_up(const struct nats *nats)
{
    return nats->up;
}

bool nats_is_ready(const struct nats *nats)
{
    return nats->up && nats->unanswered == 0;
}

const struct caucus_error *nats_trouble(const struct nats *nats)
{
    return nats->trouble.code == CAUCUS_OK ? nullptr : &nats->trouble;
}

size_t nats_max_payload(const struct nats *nats)
{
    return nats->max_payload;
}

void nats_watch(struct nats *nats, struct nats_watcher *watcher)
{
    list_append(&nats->watchers, &watcher->link, watcher);
}

void nats_unwatch(struct nats *nats, struct nats_watcher *watcher)
{
    list_remove(&nats->watchers, &watcher->link);
}

static void announce(struct nats *nats)
{
    LIST_EACH(each, &nats->watchers) {
        struct nats_watcher *watcher = each->data;
        if (watcher->changed)
            watcher->changed(watcher);
    }
}

static void send_order(const struct nats_subscription *subscription, enum nats_verb verb)
{
    struct nats *nats = subscription->nats;
    if (!nats->link)
        return;
    struct nats_order order = {verb, subscription->id, .confirm = verb != NATS_VERB_UNSUBSCRIBE,
                               .subjects = (const char *const[]){subscription->subject, nullptr},
                               .queue = subscription->queue};
    nats->unanswered += verb == NATS_VERB_SUBSCRIBE;
    nats_link_send(nats->link, nats_order_new(&order));
}

/* Takes `subject`. */
static struct nats_subscription *new_subscription(struct nats *nats, char *subject,
                                                  nats_receiver *receive, void *context)
{
    struct nats_subscription *subscription = g_new(struct nats_subscription, 1);
    *subscription =
        (struct nats_subscription){.nats = nats, .receive = receive, .context = context};
    subscription->subject = subject;
    return subscription;
}

static void free_subscription(struct nats_subscription *subscription)
{
    g_free(subscription->subject);
    g_free(subscription->queue);
    g_free(subscription);
}

struct nats_subscription *nats_subscribe(struct nats *nats, const char *subject, const char *queue,
                                         nats_receiver *receive, void *context)
{
    if (!nats_is_pattern(subject) || (queue && !nats_is_subject(queue)))
        return nullptr;
    struct nats_subscription *subscription =
        new_subscription(nats, g_strdup(subject), receive, context);
    subscription->id = ++nats->last_id;
    subscription->queue = g_strdup(queue);
    g_hash_table_insert(nats->subscriptions, GSIZE_TO_POINTER(subscription->id), subscription);
    send_order(subscription, NATS_VERB_SUBSCRIBE);
    return subscription;
}

static void deliver(const struct nats_subscription *subscription,
                    const struct nats_message *message)
{
    if (subscription) /* the message may have been on its way when that ended */
        subscription->receive(subscription->context, message);
}

static void sort_reply(void *context, const struct nats_message *message)
{
    struct nats *nats = context;
    deliver(g_hash_table_lookup(nats->inboxes, message->subject), message);
}

/* The last token is random, so that whoever is given one inbox cannot write to the next. */
struct nats_subscription *nats_inbox(struct nats *nats, nats_receiver *receive, void *context)
{
    if (!nats->has_shared_inbox) {
        nats->has_shared_inbox = true;
        nats->name = random_id();
        g_autofree char *all = g_strconcat(INBOX_PREFIX, nats->name.text, ".*", nullptr);
        nats_subscribe(nats, all, nullptr, sort_reply, nats);
    }
    char *subject = g_strconcat(INBOX_PREFIX, nats->name.text, ".", random_id().text, nullptr);
    struct nats_subscription *inbox = new_subscription(nats, subject, receive, context);
    g_hash_table_insert(nats->inboxes, subject, inbox);
    return inbox;
}

struct nats_subscription *nats_own_inbox(struct nats *nats, nats_receiver *receive, void *context)
{
    g_autofree char *subject = g_strconcat(INBOX_PREFIX, random_id().text, nullptr);
    return nats_subscribe(nats, subject, nullptr, receive, context);
}

const char *nats_subject(const struct nats_subscription *subscription)
{
    return subscription->subject;
}

bool nats_is_denied(const struct nats_subscription *subscription)
{
    return subscription->denied;
}

void nats_unsubscribe(struct nats_subscription *subscription)
{
    if (!subscription)
        return;
    struct nats *nats = subscription->nats;
    if (subscription->id) {
        g_hash_table_remove(nats->subscriptions, GSIZE_TO_POINTER(subscription->id));
        send_order(subscription, NATS_VERB_UNSUBSCRIBE);
    } else {
        g_hash_table_remove(nats->inboxes, subscription->subject);
    }
    free_subscription(subscription);
}

void nats_drain(struct nats_subscription *subscription, nats_receiver *receive)
{
    struct nats *nats = subscription->nats;
    if (!nats->up) {
        nats_unsubscribe(subscription);
        return;
    }
    subscription->receive = receive;
    subscription->context = nats;
    list_append(&nats->draining, &subscription->link, subscription);
    send_order(subscription, NATS_VERB_DRAIN);
}

bool nats_is_draining(const struct nats *nats)
{
    return nats->draining.length > 0;
}

static void end_drain(struct nats *nats)
{
    struct nats_subscription *subscription = list_shift(&nats->draining);
    g_hash_table_remove(nats->subscriptions, GSIZE_TO_POINTER(subscription->id));
    free_subscription(subscription);
}

static void on_up(void *context, size_t max_payload)
{
    struct nats *nats = context;
    nats->up = true;
    nats->trouble.code = CAUCUS_OK;
    nats->max_payload = max_payload;
    redial_connected(&nats->redial);
    outage_end_at(nats->outage, nats->peer ? nats->peer : nats->outage->url->text);
    announce(nats);
}

/* A server lists only the others, and one that is lost may be the first to come back. */
static void learn_peers(struct nats *nats, char **others)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_addv(all, (const char **)others);
    if (nats->peer)
        g_strv_builder_add(all, nats->peer);
    nats->peer = nullptr;
    g_strfreev(nats->peers);
    nats->peers = g_strv_builder_end(all);
    nats->attempts = 0;
}

static void on_down(void *context, const struct caucus_error *error, char **peers)
{
    struct nats *nats = context;
    if (peers)
        learn_peers(nats, peers);
    while (nats_is_draining(nats))
        end_drain(nats);
    nats->up = false;
    nats->trouble = *error;
    nats->unanswered = 0;
    nats_link_close(g_steal_pointer(&nats->link), 0);
    timer_start(nats->loop, &nats->retry, redial_delay(&nats->redial));
    outage_begin(nats->outage, &nats->trouble);
    nats_requests_fail(nats);
    announce(nats);
}

static void on_subscribed(struct nats *nats, const struct nats_order *order)
{
    struct nats_subscription *subscription =
        g_hash_table_lookup(nats->subscriptions, GSIZE_TO_POINTER(order->id));
    if (subscription)
        subscription->denied = order->refusal != nullptr;
    if (--nats->unanswered == 0)
        announce(nats);
}

static void on_answered(void *context, const struct nats_order *order)
{
    struct nats *nats = context;
    bool published = order->verb == NATS_VERB_PUBLISH;
    if (order->refused_subject)
        outage_note_refusal(nats->outage, published ? "publish" : "subscribe",
                            order->refused_subject, order->refusal);
    if (published)
        nats_requests_answer(nats, order);
    else if (order->verb == NATS_VERB_DRAIN)
        end_drain(nats);
    else
        on_subscribed(nats, order);
}

static void on_message(void *context, size_t id, const struct nats_message *message)
{
    struct nats *nats = context;
    deliver(g_hash_table_lookup(nats->subscriptions, GSIZE_TO_POINTER(id)), message);
}

static void on_overflow(void *context, size_t count)
{
    struct nats *nats = context;
    LIST_EACH(each, &nats->watchers) {
        struct nats_watcher *watcher = each->data;
        if (watcher->overflowed)
            watcher->overflowed(watcher, count);
    }
}

/* The configured server has every other attempt: the others' addresses may not work from here. */
static const char *next_peer(struct nats *nats)
{
    unsigned count = nats->peers ? g_strv_length(nats->peers) : 0, attempt = nats->attempts++;
    return count > 0 && attempt % 2 == 1 ? nats->peers[attempt / 2 % count] : nullptr;
}

static int compare_ages(const void *first, const void *second)
{
    const struct nats_subscription *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

static void dial(struct timer *timer)
{
    struct nats *nats = OWNER(timer, struct nats, retry);
    struct nats_listener listener = {on_up, on_down, on_answered, on_message, on_overflow, nats};
    nats->peer = next_peer(nats);
    nats->link = nats_link_open(nats->loop, nats->access, nats->peer, nats->ca_file, listener);
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(nats->subscriptions), compare_ages);
    for (GList *each = all; each; each = each->next)
        send_order(each->data, NATS_VERB_SUBSCRIBE);
}

struct nats *nats_new(struct loop *loop, struct nats_access access, const char *ca_file,
                      struct outage *outage)
{
    struct nats *nats = g_new(struct nats, 1);
    *nats = (struct nats){.loop = loop,
                          .access = access,
                          .ca_file = ca_file,
                          .outage = outage,
                          .retry.fire = dial,
                          .subscriptions = g_hash_table_new(nullptr, nullptr),
                          .inboxes = text_table_new(),
                          .requests = g_hash_table_new(nullptr, nullptr)};
    dial(&nats->retry);
    return nats;
}

static void free_table(GHashTable *subscriptions)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, subscriptions);
    for (void *subscription; g_hash_table_iter_next(&all, nullptr, &subscription);)
        free_subscription(subscription);
    g_hash_table_destroy(subscriptions);
}

void nats_free(struct nats *nats)
{
    if (!nats)
        return;
    if (nats->link)
        nats_link_close(nats->link, CLOSE_SECONDS);
    timer_stop(nats->loop, &nats->retry);
    nats_requests_cancel(nats);
    g_hash_table_destroy(nats->requests);
    free_table(nats->subscriptions);
    free_table(nats->inboxes);
    g_strfreev(nats->peers);
    g_free(nats);
}
