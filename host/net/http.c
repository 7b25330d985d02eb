/* The queues. libcurl's own limit on connections costs three times the CPU, and is late with
 * timeouts, so it is handed only the requests that can start at once. */
#include "net/http.h"

#include "core/clock.h"
#include "core/error.h"
#include "core/text.h"
#include "net/http_slot.h"
#include "net/http_stand_in.h"

enum {
    LANE_SLOTS = 16, /* libcurl searches a multi handle's connections one by one */
    MOST_LANES = 16,
    BUSY_LANES = 4, /* more would only add handshakes to a loop that has no time to spare */
    MOST_IDLE_SERVERS = 16,
};

/* A queue that has not emptied for this long gets twice the lanes. */
constexpr double WIDEN_SECONDS = 0.02;
/* A lane that is unused for this long is closed, and with the last lane, the server. */
constexpr double NARROW_SECONDS = 30;

struct http_client {
    struct loop *loop;
    struct http_shared shared;
    GHashTable *servers; /* by origin */
    GQueue idle;         /* servers with no request, the longest idle first */
    struct job evict;
    GQueue transfers;
    GString *scratch;
};

struct lane {
    struct http_multi *multi;            /* nullptr until needed */
    struct http_slot *slots[LANE_SLOTS]; /* likewise */
    unsigned busy;
    bool used; /* since the last narrowing */
};

struct server {
    struct http_client *client;
    char *origin;
    GQueue waiting;
    unsigned running;
    unsigned width; /* the lanes that may be used */
    struct lane lanes[MOST_LANES];
    struct timer widen, narrow;
    double cpu_at_backlog; /* when `widen` was started */
    GList idle_link;
};

struct http_transfer {
    struct http_client *client;
    void (*done)(void *context, const struct http_response *response); /* nullptr once called */
    void *context;
    http_observer *observe;
    const char *problem; /* set for a malformed request, which has no server */
    struct http_packet *packet;
    struct server *server;
    struct lane *lane; /* with `slot`: nullptr while it waits */
    struct http_slot *slot;
    void *record;               /* the stand-in's; such a request has no server either */
    const char *const *headers; /* of the stand-in's answer */
    struct timer deadline;
    GList client_link, waiting_link;
};

static void on_finished(CURL *easy, CURLcode result);

static void close_lane(struct lane *lane)
{
    for (int i = 0; i < LANE_SLOTS; i++)
        http_slot_free(lane->slots[i]);
    if (lane->multi)
        http_multi_free(lane->multi);
    *lane = (struct lane){};
}

/* Always the first that is free, so that the last lanes fall idle when traffic drops. */
static void start(struct server *server, struct http_transfer *transfer)
{
    struct http_client *client = server->client;
    struct lane *lane = server->lanes;
    while (lane->busy == LANE_SLOTS)
        lane++;
    if (!lane->multi)
        lane->multi = http_multi_new(client->loop, LANE_SLOTS, on_finished);
    struct http_slot **slot = lane->slots;
    while (*slot && (*slot)->owner)
        slot++;
    if (!*slot)
        *slot = http_slot_new(lane->multi, &client->shared);

    server->running++;
    lane->busy++;
    lane->used = true;
    transfer->lane = lane;
    transfer->slot = *slot;
    if (!timer_active(&transfer->deadline))
        timer_start(client->loop, &transfer->deadline, transfer->packet->timeout);
    (*slot)->observe = transfer->observe;
    (*slot)->observer = transfer->context;
    http_slot_start(*slot, transfer->packet, transfer);
}

static void note_backlog(struct server *server)
{
    server->cpu_at_backlog = clock_thread_cpu();
    timer_start(server->client->loop, &server->widen, WIDEN_SECONDS);
}

/* Follows every change to a server's requests. */
static void advance(struct server *server)
{
    struct http_client *client = server->client;
    while (server->waiting.length && server->running < server->width * LANE_SLOTS)
        start(server, list_shift(&server->waiting));

    if (!server->waiting.length)
        timer_stop(client->loop, &server->widen);
    else if (server->width < MOST_LANES && !timer_active(&server->widen))
        note_backlog(server);

    if (server->running)
        list_remove(&client->idle, &server->idle_link);
    else
        list_append(&client->idle, &server->idle_link, server);
    if (client->idle.length > MOST_IDLE_SERVERS)
        job_queue(client->loop, &client->evict); /* later: one of their lanes may be calling us */
}

static void free_server(struct server *server)
{
    struct http_client *client = server->client;
    for (unsigned i = 0; i < server->width; i++)
        close_lane(&server->lanes[i]);
    timer_stop(client->loop, &server->widen);
    timer_stop(client->loop, &server->narrow);
    list_remove(&client->idle, &server->idle_link);
    g_hash_table_remove(client->servers, server->origin);
    g_free(server->origin);
    g_free(server);
}

static void evict(struct job *job)
{
    struct http_client *client = OWNER(job, struct http_client, evict);
    while (client->idle.length > MOST_IDLE_SERVERS)
        free_server(g_queue_peek_head(&client->idle));
}

static void widen(struct timer *timer)
{
    struct server *server = OWNER(timer, struct server, widen);
    bool busy = clock_thread_cpu() - server->cpu_at_backlog > WIDEN_SECONDS * 0.8;
    if (server->width < BUSY_LANES || !busy)
        server->width = MIN(server->width * 2, MOST_LANES);
    advance(server);
}

static void narrow(struct timer *timer)
{
    struct server *server = OWNER(timer, struct server, narrow);
    while (server->width && !server->lanes[server->width - 1].used)
        close_lane(&server->lanes[--server->width]);
    for (unsigned i = 0; i < server->width; i++)
        server->lanes[i].used = server->lanes[i].busy > 0;
    if (server->width)
        timer_start(server->client->loop, timer, NARROW_SECONDS);
    else
        free_server(server);
}

static bool is_origin(const char *text)
{
    struct url *url = url_parse(text, (const char *const[]){"http", "https", nullptr}, nullptr);
    bool valid = url != nullptr;
    url_free(url);
    return valid;
}

/* nullptr if `origin` is malformed, in which case it may be part of a password. */
static struct server *find_server(struct http_client *client, const char *origin)
{
    struct server *server = g_hash_table_lookup(client->servers, origin);
    if (server || !is_origin(origin))
        return server;

    server = g_new(struct server, 1);
    *server = (struct server){.client = client,
                              .origin = g_strdup(origin),
                              .width = 1,
                              .widen.fire = widen,
                              .narrow.fire = narrow};
    g_hash_table_insert(client->servers, server->origin, server);
    timer_start(client->loop, &server->narrow, NARROW_SECONDS);
    return server;
}

static void free_transfer(struct http_transfer *transfer)
{
    struct server *server = transfer->server;
    if (transfer->slot) {
        http_slot_release(transfer->slot);
        transfer->lane->busy--;
        server->running--;
    } else if (server) {
        list_remove(&server->waiting, &transfer->waiting_link);
    } else if (transfer->record) {
        transfer->client->shared.config->http_stand_in->release(transfer->record);
    }
    timer_stop(transfer->client->loop, &transfer->deadline);
    list_remove(&transfer->client->transfers, &transfer->client_link);
    g_free(transfer->packet);
    g_free(transfer);
    if (server)
        advance(server);
}

static void finish(struct http_transfer *transfer, struct http_response response)
{
    /* The callback may make room, and this request must not take it. */
    if (transfer->server)
        list_remove(&transfer->server->waiting, &transfer->waiting_link);
    response.transfer = transfer;
    void (*done)(void *, const struct http_response *) = transfer->done;
    transfer->done = nullptr;
    done(transfer->context, &response);
    free_transfer(transfer);
}

static void finish_with_error(struct http_transfer *transfer, struct caucus_error *error)
{
    if (!transfer->problem)
        fail(error, error->code, "%s: %s", transfer->packet->origin, error->message);
    bool maybe_sent = transfer->slot ? transfer->slot->maybe_sent : transfer->record != nullptr;
    finish(transfer, (struct http_response){.error = error, .maybe_sent = maybe_sent, .body = ""});
}

static void on_finished(CURL *easy, CURLcode result)
{
    const struct http_slot *slot = http_slot_of(easy);
    if (result != CURLE_OK) {
        struct caucus_error error;
        http_slot_explain(slot, result, &error);
        finish_with_error(slot->owner, &error);
        return;
    }
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    finish(slot->owner, (struct http_response){.status = (int)status,
                                               .body = slot->body->str,
                                               .body_length = slot->body->len});
}

static void on_deadline(struct timer *timer)
{
    struct http_transfer *transfer = OWNER(timer, struct http_transfer, deadline);
    struct caucus_error error;
    if (transfer->problem)
        fail(&error, CAUCUS_INVALID, "%s", transfer->problem);
    else
        fail(&error, CAUCUS_TIMEOUT, "timed out after %g s%s", transfer->packet->timeout,
             transfer->slot || transfer->record ? "" : ", still queued behind other requests");
    finish_with_error(transfer, &error);
}

struct http_transfer *http_send(struct http_client *client, const struct http_request *request,
                                void (*done)(void *context, const struct http_response *response),
                                void *context)
{
    struct http_transfer *transfer = g_new(struct http_transfer, 1);
    *transfer = (struct http_transfer){
        .client = client, .done = done, .context = context, .deadline.fire = on_deadline};
    list_append(&client->transfers, &transfer->client_link, transfer);
    transfer->packet = http_pack(request, client->scratch, &transfer->problem);
    struct http_stand_in *stand_in = client->shared.config->http_stand_in;
    if (stand_in && transfer->packet && is_origin(transfer->packet->origin)) {
        timer_start(client->loop, &transfer->deadline, request->timeout);
        transfer->record = stand_in->take(stand_in, transfer, transfer->packet);
        return transfer;
    }
    if (transfer->packet)
        transfer->server = find_server(client, transfer->packet->origin);
    if (!transfer->server) {
        if (!transfer->problem)
            transfer->problem = "the URL's host or port is malformed";
        timer_start(client->loop, &transfer->deadline, 0);
        return transfer;
    }
    if (request->timeout_in_queue)
        timer_start(client->loop, &transfer->deadline, request->timeout);
    list_append(&transfer->server->waiting, &transfer->waiting_link, transfer);
    advance(transfer->server);
    return transfer;
}

void http_observe(struct http_transfer *transfer, http_observer *observe)
{
    transfer->observe = observe;
    if (transfer->slot)
        transfer->slot->observe = observe;
}

void http_answer(struct http_transfer *transfer, struct http_response response,
                 const char *const *headers)
{
    transfer->headers = headers;
    finish(transfer, response);
}

void http_cancel(struct http_transfer *transfer)
{
    if (transfer && transfer->done)
        free_transfer(transfer);
}

struct http_client *http_client_new(struct loop *loop, const struct caucus_config *config)
{
    struct http_client *client = g_new(struct http_client, 1);
    *client = (struct http_client){.loop = loop,
                                   .shared.config = config,
                                   .servers = text_table_new(),
                                   .evict.run = evict,
                                   .scratch = g_string_new(nullptr)};
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    while (client->transfers.length) /* the newest first, so that none that waits is started */
        free_transfer(g_queue_peek_tail(&client->transfers));
    while (client->idle.length)
        free_server(g_queue_peek_head(&client->idle));
    job_cancel(client->loop, &client->evict);
    g_hash_table_destroy(client->servers);
    g_string_free(client->scratch, TRUE);
    X509_STORE_free(client->shared.trust);
    g_free(client);
}

double http_retry_after(const struct http_response *response)
{
    curl_off_t seconds = 0;
    if (response->transfer->slot && !response->error)
        curl_easy_getinfo(response->transfer->slot->easy, CURLINFO_RETRY_AFTER, &seconds);
    for (const char *const *pair = response->transfer->headers; pair && *pair; pair += 2)
        if (g_ascii_strcasecmp(pair[0], "Retry-After") == 0)
            seconds = g_ascii_strtoll(pair[1], nullptr, 10);
    return (double)MAX(seconds, 0);
}

void http_each_header(const struct http_response *response,
                      void (*visit)(void *context, const char *name, const char *value),
                      void *context)
{
    for (const char *const *pair = response->transfer->headers; pair && *pair; pair += 2)
        visit(context, pair[0], pair[1]);
    if (response->error || !response->transfer->slot)
        return;
    CURL *easy = response->transfer->slot->easy;
    for (struct curl_header *header = nullptr;
         (header = curl_easy_nextheader(easy, CURLH_HEADER, -1, header));)
        visit(context, header->name, header->value);
}
