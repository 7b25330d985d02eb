#include "net/nats_client.h"

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

/* Credentials for the Agent Fabric allow no other inboxes. */
#define INBOX_PREFIX "_INBOX.agents."

/* For a clean goodbye to a server that is there. */
static const double CLOSE_SECONDS = 1;

struct nats_subscription {
    struct nats *nats;
    size_t id; /* 0 for an inbox that shares a subscription */
    char *subject, *queue;
    nats_receiver *receive;
    void *context;
    bool confirmed; /* on this connection */
    bool draining;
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
    return nats->trouble.code == CAUCUS_OK ? NULL : &nats->trouble;
}

size_t nats_max_payload(const struct nats *nats)
{
    return nats->up ? nats_link_outbox(nats->link)->max_payload : nats->max_payload;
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
        watcher->changed(watcher);
    }
}

static void send_order(struct nats_subscription *subscription, enum nats_action action)
{
    struct nats *nats = subscription->nats;
    if (!nats->link)
        return;
    struct nats_order order = {action, subscription->id,
                               (const char *const[]){subscription->subject, NULL},
                               .queue = subscription->queue};
    nats->unanswered += action == NATS_SUBSCRIBE;
    nats_link_send(nats->link, &order);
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

static void free_subscription(void *pointer)
{
    struct nats_subscription *subscription = pointer;
    g_free(subscription->subject);
    g_free(subscription->queue);
    g_free(subscription);
}

struct nats_subscription *nats_subscribe(struct nats *nats, const char *subject, const char *queue,
                                         nats_receiver *receive, void *context)
{
    if (!nats_is_pattern(subject) || (queue && !nats_is_subject(queue)))
        return NULL;
    struct nats_subscription *subscription =
        new_subscription(nats, g_strdup(subject), receive, context);
    subscription->id = ++nats->last_id;
    subscription->queue = g_strdup(queue);
    g_hash_table_insert(nats->subscriptions, GSIZE_TO_POINTER(subscription->id), subscription);
    send_order(subscription, NATS_SUBSCRIBE);
    return subscription;
}

static void deliver(const struct nats_subscription *subscription,
                    const struct nats_message *message)
{
    if (subscription && subscription->receive) /* the message may have outlived it */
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
        g_autofree char *all = g_strconcat(INBOX_PREFIX, nats->name.text, ".*", NULL);
        nats_subscribe(nats, all, NULL, sort_reply, nats);
    }
    char *subject = g_strconcat(INBOX_PREFIX, nats->name.text, ".", random_id().text, NULL);
    struct nats_subscription *inbox = new_subscription(nats, subject, receive, context);
    g_hash_table_insert(nats->inboxes, subject, inbox);
    return inbox;
}

struct nats_subscription *nats_own_inbox(struct nats *nats, nats_receiver *receive, void *context)
{
    g_autofree char *subject = g_strconcat(INBOX_PREFIX, random_id().text, NULL);
    return nats_subscribe(nats, subject, NULL, receive, context);
}

const char *nats_subject(const struct nats_subscription *subscription)
{
    return subscription->subject;
}

static gboolean is_draining(void *id, void *subscription, void *unused)
{
    (void)id, (void)unused;
    return ((struct nats_subscription *)subscription)->draining;
}

void nats_drain(struct nats_subscription *subscription, nats_receiver *receive)
{
    struct nats *nats = subscription->nats;
    subscription->draining = true;
    subscription->receive = receive;
    subscription->context = nats;
    send_order(subscription, NATS_UNSUBSCRIBE);
    if (!nats->link)
        g_hash_table_remove(nats->subscriptions, GSIZE_TO_POINTER(subscription->id));
}

void nats_unsubscribe(struct nats_subscription *subscription)
{
    if (subscription && subscription->id) {
        nats_drain(subscription, NULL);
    } else if (subscription) {
        g_hash_table_remove(subscription->nats->inboxes, subscription->subject);
        free_subscription(subscription);
    }
}

/* The connection */

static void destroy(struct timer *timer)
{
    struct nats *nats = OWNER(timer, struct nats, retry);
    timer_stop(nats->loop, timer);
    nats_link_close(nats->link);
    g_hash_table_destroy(nats->requests);
    g_hash_table_destroy(nats->subscriptions);
    g_list_free_full(g_hash_table_get_values(nats->inboxes), free_subscription);
    g_hash_table_destroy(nats->inboxes);
    json_decref(nats->servers);
    SSL_CTX_free(nats->tls);
    g_free(nats);
}

static SSL_CTX *tls_of(void *context)
{
    struct nats *nats = context;
    if (!nats->tls)
        nats->tls = tls_client_context(nats->ca_file);
    return nats->tls;
}

static void on_informed(void *context, json_t *servers)
{
    struct nats *nats = context;
    if (!json_array_size(servers))
        return;
    json_decref(nats->servers);
    nats->servers = json_incref(servers);
}

static void on_up(void *context)
{
    struct nats *nats = context;
    nats->up = true;
    nats->trouble.code = CAUCUS_OK;
    redial_connected(&nats->redial);
    outage_end(nats->outage);
    announce(nats);
}

static void on_down(void *context, const struct caucus_error *error)
{
    struct nats *nats = context;
    if (!nats->outage) {
        destroy(&nats->retry);
        return;
    }
    nats->max_payload = nats_max_payload(nats);
    nats->up = false;
    nats->trouble = *error;
    nats->unanswered = 0;
    nats_link_close(g_steal_pointer(&nats->link));
    g_hash_table_foreach_remove(nats->subscriptions, is_draining, NULL);
    timer_start(nats->loop, &nats->retry, redial_delay(&nats->redial));
    outage_begin(nats->outage, &nats->trouble);
    nats_requests_fail(nats);
    announce(nats);
}

static void on_message(void *context, size_t id, const struct nats_message *message)
{
    struct nats *nats = context;
    deliver(g_hash_table_lookup(nats->subscriptions, GSIZE_TO_POINTER(id)), message);
}

static void on_refused(void *context, size_t id, const char *action, const char *subject,
                       const char *complaint)
{
    struct nats *nats = context;
    struct caucus_error error;
    fail(&error, CAUCUS_REFUSED, "%s", complaint);
    if (nats->outage)
        outage_note_refusal(nats->outage, action, subject, complaint);
    if (g_str_equal(action, "publish")) /* a subscription can be revoked at any moment */
        nats_requests_answer(nats, id, &error);
}

static void on_answered(void *context, struct nats_receipt receipt)
{
    struct nats *nats = context;
    void *id = GSIZE_TO_POINTER(receipt.id);
    struct nats_subscription *subscription = g_hash_table_lookup(nats->subscriptions, id);
    if (!nats->outage) {
        if (nats_link_settle(nats->link))
            timer_start(nats->loop, &nats->retry, 0);
    } else if (receipt.too_large) {
        struct caucus_error error;
        fail(&error, CAUCUS_TOO_LARGE, "the message is larger than the server's max_payload");
        outage_note_refusal(nats->outage, "publish", "a subject", error.message);
        nats_requests_answer(nats, receipt.id, &error);
    } else if (receipt.complete && subscription && subscription->confirmed) {
        g_hash_table_remove(nats->subscriptions, id); /* it has drained */
    } else if (receipt.complete && subscription) {
        subscription->confirmed = true;
        if (--nats->unanswered == 0)
            announce(nats);
    } else if (receipt.complete) {
        nats_requests_answer(nats, receipt.id, NULL);
    }
}

/* NULL for the configured server. It has every other turn, since the addresses that a cluster gives
 * may be of no use from here. */
static struct url *next_server(struct nats *nats)
{
    size_t turn = nats->attempts++, count = json_array_size(nats->servers);
    const char *address =
        turn % 2 && count ? json_text(json_array_get(nats->servers, turn / 2 % count)) : NULL;
    g_autofree char *text = address ? g_strconcat("nats://", address, NULL) : NULL;
    return text ? url_parse(text, (const char *const[]){"nats", NULL}, NULL) : NULL;
}

static void dial(struct timer *timer)
{
    struct nats *nats = OWNER(timer, struct nats, retry);
    struct nats_listener listener = {tls_of,     on_informed, on_up,       on_down,
                                     on_message, on_refused,  on_answered, nats};
    struct url *server = next_server(nats);
    nats->link =
        nats_link_open(nats->loop, nats->access, server ? server : nats->access.url, listener);
    url_free(server);
    GHashTableIter all;
    g_hash_table_iter_init(&all, nats->subscriptions);
    for (struct nats_subscription *each; g_hash_table_iter_next(&all, NULL, (void **)&each);) {
        each->confirmed = false;
        send_order(each, NATS_SUBSCRIBE);
    }
}

struct nats *nats_new(struct loop *loop, struct nats_access access, const char *ca_file,
                      struct outage *outage)
{
    struct nats *nats = g_new(struct nats, 1);
    *nats =
        (struct nats){.loop = loop,
                      .access = access,
                      .ca_file = ca_file,
                      .outage = outage,
                      .retry.fire = dial,
                      .subscriptions = g_hash_table_new_full(NULL, NULL, NULL, free_subscription),
                      .inboxes = text_table_new(),
                      .requests = g_hash_table_new(NULL, NULL)};
    dial(&nats->retry);
    return nats;
}

static gboolean is_live(void *id, void *subscription, void *unused)
{
    return !is_draining(id, subscription, unused);
}

/* Closing a socket with unread input could discard the end of the output, so the server is first
 * asked to confirm it. */
void nats_free(struct nats *nats)
{
    if (!nats)
        return;
    nats_requests_cancel(nats);
    g_hash_table_foreach_remove(nats->subscriptions, is_live, NULL);
    nats->outage = NULL;
    nats->retry.fire = destroy;
    if (nats->up && !nats_link_settle(nats->link))
        timer_start(nats->loop, &nats->retry, CLOSE_SECONDS);
    else
        destroy(&nats->retry);
}
