/* An agent as a taker of tasks, and delegation as a capability of the host. */
#include "core/error.h"
#include "core/text.h"
#include "delegation/depot.h"

#define QUEUE_PREFIX "agent."

const struct mail_kind task_mail = {"on_task", "queue"};

bool delegation_is_queue(const char *name)
{
    return text_is_id(name);
}

/* A worker's depot */

static void hear(void *context, enum amqp_news news, const struct amqp_note *note)
{
    struct depot *depot = context;
    bool for_all = news == NEWS_UP || news == NEWS_DOWN;
    if (for_all)
        depot->up = news == NEWS_UP;
    bool logged = news == NEWS_ALARM || (for_all && !depot->impatient);
    if (logged && note->error)
        outage_begin(&depot->outage, note->error);
    else if (logged)
        outage_end(&depot->outage);
    if (for_all || note->channel <= REPLY_CHANNEL)
        attempts_hear(depot, news, note);
    if (for_all || note->channel > REPLY_CHANNEL)
        consumers_hear(depot, news, note);
}

static void *create_depot(void *owner)
{
    struct worker *worker = owner;
    const struct url *url = worker->config->amqp_url;
    struct depot *depot = g_new(struct depot, 1);
    *depot = (struct depot){.worker = worker,
                            .outage = {.log = worker->log, .name = "RabbitMQ", .url = url},
                            .pending = g_hash_table_new(g_str_hash, g_str_equal),
                            .channels = g_ptr_array_new()};
    if (url)
        depot->amqp = amqp_new(worker->loop, url, worker->config->ca_file, hear, depot);
    return depot;
}

static void destroy_depot(void *part)
{
    g_autofree struct depot *depot = part;
    consumers_free(depot);
    if (depot->amqp)
        amqp_free(depot->amqp);
    g_hash_table_destroy(depot->pending);
    g_ptr_array_unref(depot->channels);
    g_free(depot->reply_queue);
}

static const struct part_type depot_type = {create_depot, destroy_depot};

struct depot *depot_of(struct worker *worker)
{
    return worker_part(worker, &depot_type);
}

/* An agent's service */

struct offer {
    char *queue; /* nullptr for none */
    unsigned concurrency;
};

struct service {
    struct offer present, next; /* `next` is what the version being accepted has declared */
    struct consumer *consumer;
};

static void *create_service(void *)
{
    return g_new0(struct service, 1);
}

static void destroy_service(void *part)
{
    g_autofree struct service *service = part;
    consumer_retire(service->consumer);
    g_free(service->present.queue);
    g_free(service->next.queue);
}

static const struct part_type service_type = {create_service, destroy_service};

void delegation_serve(struct agent *agent, const char *queue, unsigned concurrency)
{
    struct service *service = agent_part(agent, &service_type);
    g_free(service->next.queue);
    service->next = (struct offer){
        queue ? g_strdup(queue) : g_strconcat(QUEUE_PREFIX, agent->id, nullptr), concurrency};
}

/* Takes `offer`. */
static void make_offer(struct agent *agent, struct service *service, struct offer offer)
{
    bool same = g_strcmp0(offer.queue, service->present.queue) == 0 &&
                offer.concurrency == service->present.concurrency;
    g_free(service->present.queue);
    service->present = offer;
    if (same)
        return;
    /* With RabbitMQ it is the broker that shares a queue out, so each agent has its own mailbox. */
    bool brokered = offer.queue && agent->worker->config->amqp_url;
    consumer_retire(g_steal_pointer(&service->consumer));
    mail_listen(agent, &task_mail, brokered ? agent->id : offer.queue, offer.concurrency);
    if (brokered && delegation_is_queue(offer.queue))
        service->consumer =
            consumer_new(depot_of(agent->worker), agent->id, offer.queue, offer.concurrency);
    else if (offer.queue && !delegation_is_queue(offer.queue))
        log_write(agent->worker->log, CAUCUS_ERROR, agent->id,
                  "the id is too long for a queue's name; name one with delegation.serve");
}

static void stop(struct agent *agent)
{
    struct service *service = parts_find(&agent->parts, &service_type);
    if (service)
        make_offer(agent, service, (struct offer){});
}

static void accept_version(struct agent *agent)
{
    struct service *service = parts_find(&agent->parts, &service_type);
    if (!script_has(agent->script, task_mail.handler)) {
        if (service)
            g_clear_pointer(&service->next.queue, g_free);
        stop(agent);
        return;
    }
    if (!service || !service->next.queue)
        delegation_serve(agent, nullptr, 1);
    service = agent_part(agent, &service_type);
    make_offer(agent, service,
               (struct offer){g_steal_pointer(&service->next.queue), service->next.concurrency});
}

static bool admit(struct agent *agent, const struct script *script, struct caucus_error *error)
{
    return !agent->worker->config->amqp_url || !script_has(script, task_mail.handler) ||
           amqp_available(error);
}

/* The status page */

static void describe(struct worker *worker, struct survey *survey)
{
    static const struct metric sent = {"caucus_delegations_total", "Tasks that were delegated",
                                       "outcome"},
                               unfinished = {"caucus_tasks_unfinished",
                                             .help =
                                                 "Delegated tasks that are queued here or running"},
                               handled = {"caucus_tasks_total",
                                          "Delegated tasks that agents have had", "outcome"};
    const struct depot *depot = parts_find(&worker->parts, &depot_type);
    struct mail_counts counts = {};
    bool has_mail = mail_counts(worker, &task_mail, &counts);
    if (has_mail) {
        survey_gauge(survey, &unfinished, nullptr, counts.unfinished);
        survey_counter(survey, &handled, "handled", counts.handled);
        survey_counter(survey, &handled, "failed", counts.failed);
        survey_counter(survey, &metric_drops, "late_reply", counts.late);
    }
    if (!depot)
        return;
    survey_counter(survey, &sent, "succeeded", depot->succeeded);
    survey_counter(survey, &sent, "failed", depot->failed);
    survey_counter(survey, &metric_drops, "late_reply", depot->late);
    survey_counter(survey, &metric_drops, "malformed_task", depot->malformed);
    survey_counter(survey, &metric_drops, "abandoned_task", depot->abandoned);
    if (depot->amqp)
        outage_describe(&depot->outage, survey, depot->up && !*depot->outage.cause,
                        depot->consumers.length > 0);
}

static void describe_agent(struct agent *agent, struct survey *survey)
{
    const struct service *service = parts_find(&agent->parts, &service_type);
    if (!service || !service->present.queue)
        return;
    bool stuck = service->consumer && !consumer_is_ready(service->consumer);
    survey_remark(survey, stuck ? "cannot reach its queue of tasks" : "takes delegated tasks",
                  stuck);
}

const struct capability delegation_capability = {
    .handlers = (const char *const[]){"on_task", nullptr},
    .admit = admit,
    .accept = accept_version,
    .stop = stop,
    .describe = describe,
    .describe_agent = describe_agent,
};
