/* The callee's side on RabbitMQ. A task is acknowledged only after its reply, so whatever ends the
 * agent first leaves the task to another. */
#include <string.h>

#include "core/backoff.h"
#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "delegation/depot.h"

/* A task that has outlasted this many workers is taken to be what ends them. */
enum { MOST_DELIVERIES = 5 };

struct consumer {
    struct depot *depot;
    char *agent, *queue;
    unsigned concurrency;
    unsigned channel; /* 0 while it has none */
    bool ready, retired;
    unsigned refusals;
    struct timer retry;
    GQueue tasks;
    GList link;
};

struct task {
    struct consumer *consumer;
    uint64_t tag; /* 0 once its channel has gone */
    char *reply_to, *correlation_id;
    struct letter *letter;
    GList link;
};

static void order(const struct consumer *consumer, enum amqp_order what, struct amqp_note note)
{
    note.channel = consumer->channel;
    amqp_order(consumer->depot->amqp, what, &note);
}

static void free_consumer(struct consumer *consumer)
{
    timer_stop(consumer->depot->worker->loop, &consumer->retry);
    list_remove(&consumer->depot->consumers, &consumer->link);
    g_free(consumer->agent);
    g_free(consumer->queue);
    g_free(consumer);
}

static void leave_if_done(struct consumer *consumer)
{
    if (!consumer->retired || consumer->tasks.head)
        return;
    if (consumer->channel)
        order(consumer, ORDER_CLOSE, (struct amqp_note){});
    else
        free_consumer(consumer);
}

/* Tasks */

static void free_task(struct task *task)
{
    list_remove(&task->consumer->tasks, &task->link);
    g_free(task->reply_to);
    g_free(task->correlation_id);
    g_free(task);
}

static void reply(const struct task *task, const json_t *result, const struct caucus_error *error)
{
    g_autofree char *body = reply_write(result, error);
    struct amqp_note note = {.queue = task->reply_to,
                             .correlation_id = task->correlation_id,
                             .body = body,
                             .length = strlen(body)};
    if (note.length <= MAX_MESSAGE_BYTES) {
        order(task->consumer, ORDER_PUBLISH, note);
        return;
    }
    struct caucus_error why;
    fail_as_oversized(&why, "result");
    reply(task, nullptr, &why);
}

static void on_answer(void *context, json_t *result, const struct caucus_error *error)
{
    struct task *task = context;
    struct consumer *consumer = task->consumer;
    bool cut_short = error && error->code == CAUCUS_CANCELLED; /* closing the channel returns it */
    if (!cut_short && task->reply_to)
        reply(task, result, error);
    if (!cut_short && task->tag)
        order(consumer, ORDER_ACK, (struct amqp_note){.tag = task->tag});
    free_task(task);
    leave_if_done(consumer);
}

static char *address_part(const json_t *envelope, const char *key, const char *property)
{
    const char *text = json_text_at(envelope, key);
    return g_strdup(text && *text && strlen(text) <= AMQP_MOST_NAME_BYTES ? text : property);
}

static json_t *read_envelope(const struct amqp_note *note, struct caucus_error *error)
{
    if (note->body)
        return json_parse(note->body, note->length, error);
    fail_as_oversized(error, "task");
    return nullptr;
}

static void refuse(struct task *task, uint64_t *count, const struct caucus_error *error)
{
    struct depot *depot = task->consumer->depot;
    ++*count;
    log_warn_sparingly(depot->worker->log, &depot->warnings, task->consumer->agent,
                       "refused a task from %s: %s", task->consumer->queue, error->message);
    on_answer(task, nullptr, error);
}

static void take_task(struct consumer *consumer, const struct amqp_note *note)
{
    struct depot *depot = consumer->depot;
    struct caucus_error error;
    json_auto_t *envelope = read_envelope(note, &error);
    struct task *task = g_new(struct task, 1);
    *task = (struct task){consumer, note->tag, address_part(envelope, "reply_to", note->reply_to),
                          .correlation_id =
                              address_part(envelope, "correlation_id", note->correlation_id)};
    list_append(&consumer->tasks, &task->link, task);

    struct mail mail = {.to = consumer->agent,
                        .size = note->length,
                        .answer = on_answer,
                        .context = task,
                        .rationed = true};
    if (note->count >= MOST_DELIVERIES) {
        fail(&error, CAUCUS_FAILED, "%d workers have taken the task and never finished it",
             MOST_DELIVERIES);
        refuse(task, &depot->abandoned, &error);
    } else if (!envelope || !task_deliver(depot->worker, mail, g_steal_pointer(&envelope),
                                          note->traceparent, &task->letter, &error)) {
        refuse(task, error.code == CAUCUS_OVERLOADED ? &depot->abandoned : &depot->malformed,
               &error);
    }
}

/* A classic queue says only that a task was delivered before. To count how often, the task goes
 * round again as a copy that bears the number. */
static void take_delivery(struct consumer *consumer, const struct amqp_note *note)
{
    if (consumer->retired)
        return;
    if (!note->redelivered || !note->body) {
        take_task(consumer, note);
        return;
    }
    struct amqp_note copy = *note;
    copy.queue = consumer->queue;
    copy.count = MIN(note->count, MOST_DELIVERIES) + 1;
    order(consumer, ORDER_REQUEUE, copy);
}

/* Channels */

static void begin(struct timer *retry)
{
    struct consumer *consumer = OWNER(retry, struct consumer, retry);
    GPtrArray *channels = consumer->depot->channels;
    timer_stop(consumer->depot->worker->loop, retry);
    if (!consumer->depot->up || consumer->retired)
        return;
    consumer->channel = REPLY_CHANNEL + 1;
    while (consumer->channel < channels->len && channels->pdata[consumer->channel])
        consumer->channel++;
    g_ptr_array_set_size(channels, (int)MAX(channels->len, consumer->channel + 1));
    channels->pdata[consumer->channel] = consumer;
    order(consumer, ORDER_CONSUME,
          (struct amqp_note){.queue = consumer->queue, .count = consumer->concurrency});
}

/* May free the consumer. */
static void lose_channel(struct consumer *consumer)
{
    if (consumer->channel)
        consumer->depot->channels->pdata[consumer->channel] = nullptr;
    consumer->channel = 0;
    consumer->ready = false;
    LIST_EACH(link, &consumer->tasks)
        ((struct task *)link->data)->tag = 0;
    leave_if_done(consumer);
}

static void take_closing(struct consumer *consumer, const struct caucus_error *error)
{
    struct depot *depot = consumer->depot;
    if (error && consumer->refusals++ == 0)
        log_write(depot->worker->log, CAUCUS_ERROR, consumer->agent,
                  "cannot take tasks from %s: %s; retrying", consumer->queue, error->message);
    if (error)
        timer_start(depot->worker->loop, &consumer->retry,
                    backoff_delay(BACKOFF_NETWORK, consumer->refusals));
    lose_channel(consumer);
}

static void take_readiness(struct consumer *consumer)
{
    consumer->ready = true;
    consumer->refusals = 0;
    log_write(consumer->depot->worker->log, CAUCUS_INFO, consumer->agent, "taking tasks from %s",
              consumer->queue);
}

void consumers_hear(struct depot *depot, enum amqp_news news, const struct amqp_note *note)
{
    switch (news) {
    case NEWS_UP:
        LIST_EACH(link, &depot->consumers)
            begin(&((struct consumer *)link->data)->retry);
        break;
    case NEWS_DOWN:
        LIST_EACH(link, &depot->consumers)
            lose_channel(link->data);
        break;
    case NEWS_CONSUMING: take_readiness(depot->channels->pdata[note->channel]); break;
    case NEWS_CLOSED: take_closing(depot->channels->pdata[note->channel], note->error); break;
    case NEWS_DELIVERY: take_delivery(depot->channels->pdata[note->channel], note); break;
    case NEWS_ALARM:
    case NEWS_RETURNED: break;
    }
}

struct consumer *consumer_new(struct depot *depot, const char *agent, const char *queue,
                              unsigned concurrency)
{
    struct consumer *consumer = g_new(struct consumer, 1);
    *consumer = (struct consumer){depot, g_strdup(agent), g_strdup(queue), concurrency,
                                  .retry.fire = begin};
    list_append(&depot->consumers, &consumer->link, consumer);
    begin(&consumer->retry);
    return consumer;
}

void consumer_retire(struct consumer *consumer)
{
    if (!consumer)
        return;
    consumer->retired = true;
    if (consumer->channel && consumer->tasks.head)
        order(consumer, ORDER_CANCEL, (struct amqp_note){});
    leave_if_done(consumer);
}

bool consumer_is_ready(const struct consumer *consumer)
{
    return consumer->ready;
}

void consumers_free(struct depot *depot)
{
    LIST_EACH(link, &depot->consumers) {
        struct consumer *consumer = link->data;
        for (struct task *task; (task = list_shift(&consumer->tasks)); free_task(task))
            mail_abandon(task->letter);
        free_consumer(consumer);
    }
}
