/* Publishing. An event is numbered, recorded and put in every mailbox under one lock, so all the
 * agents of a host, and its history, agree on the order. */
#include "core/bounds.h"
#include "core/host.h"
#include "core/json.h"
#include "core/text.h"
#include "events/member.h"
#include "events/sightings.h"

enum { HISTORY_EVENTS = 10000, HISTORY_BYTES = 16 * MEBIBYTE };

struct board {
    struct random_id origin;
    pthread_mutex_t lock; /* guards the rest */
    json_int_t latest;
    struct archive history;
    struct sightings sightings;
    GHashTable *by_type, *by_sender; /* of topics; the second for subscriptions with no type */
};

struct topic {
    char *name;
    GQueue subscriptions;
};

static void *create(void *)
{
    struct board *board = g_new(struct board, 1);
    *board = (struct board){.origin = random_id(),
                            .history = {HISTORY_EVENTS, HISTORY_BYTES},
                            .by_type = text_table_new(),
                            .by_sender = text_table_new()};
    pthread_mutex_init(&board->lock, nullptr);
    return board;
}

static void destroy(void *part)
{
    struct board *board = part;
    archive_clear(&board->history);
    sightings_clear(&board->sightings);
    g_hash_table_destroy(board->by_type);
    g_hash_table_destroy(board->by_sender);
    pthread_mutex_destroy(&board->lock);
    g_free(board);
}

struct board *board_of(struct caucus_host *host)
{
    static const struct part_type type = {create, destroy};
    return host_part(host, &type);
}

const char *board_origin(const struct board *board)
{
    return board->origin.text;
}

void board_add_hearer(struct board *board)
{
    pthread_mutex_lock(&board->lock);
    board->sightings.loops++;
    pthread_mutex_unlock(&board->lock);
}

/* Subscriptions */

static GHashTable *topics_for(const struct board *board, const struct event_filter *filter,
                              const char **name)
{
    *name = filter->type ? filter->type : filter->sender;
    return filter->type ? board->by_type : board->by_sender;
}

void board_subscribe(struct board *board, struct subscription *subscription)
{
    const char *name;
    GHashTable *topics = topics_for(board, &subscription->filter, &name);
    pthread_mutex_lock(&board->lock);
    struct topic *topic = g_hash_table_lookup(topics, name);
    if (!topic) {
        topic = g_new(struct topic, 1);
        *topic = (struct topic){.name = g_strdup(name)};
        g_hash_table_insert(topics, topic->name, topic);
    }
    list_append(&topic->subscriptions, &subscription->link, subscription);
    pthread_mutex_unlock(&board->lock);
}

void board_unsubscribe(struct board *board, struct subscription *subscription)
{
    const char *name;
    GHashTable *topics = topics_for(board, &subscription->filter, &name);
    pthread_mutex_lock(&board->lock);
    struct topic *topic = g_hash_table_lookup(topics, name);
    list_remove(&topic->subscriptions, &subscription->link);
    if (!topic->subscriptions.head) {
        g_hash_table_remove(topics, name);
        g_free(topic->name);
        g_free(topic);
    }
    pthread_mutex_unlock(&board->lock);
}

/* Publishing */

struct round {
    struct branch *branch;
    const struct posting *posting;
    json_int_t number;
    GPtrArray *ids; /* of those who want it */
};

static bool wants(const struct subscription *subscription, const struct round *round)
{
    const struct member *member = subscription->member;
    const json_t *event = round->posting->event;
    if (round->posting->key && member->branch != round->branch)
        return false;
    return member->latest != round->number && event_matches(event, &subscription->filter) &&
           (subscription->own || !g_str_equal(member->agent->id, json_text_at(event, "sender")));
}

static void gather(GHashTable *topics, const char *field, struct round *round)
{
    struct topic *topic = g_hash_table_lookup(topics, json_text_at(round->posting->event, field));
    if (!topic)
        return;
    LIST_EACH(link, &topic->subscriptions) {
        struct subscription *subscription = link->data;
        if (wants(subscription, round)) {
            subscription->member->latest = round->number;
            g_ptr_array_add(round->ids, subscription->member->agent->id);
        }
    }
}

/* Returns why, by id, for each who did not get it. */
static json_t *deliver(const struct round *round)
{
    const struct posting *posting = round->posting;
    if (round->ids->len == 0)
        return json_object();
    struct mail mail = {&event_mail, .arguments = {json_deep_copy(posting->event)}, posting->size,
                        .cause.depth = posting->depth};
    return mail_send_to_each(round->branch->worker, &mail, round->ids);
}

/* Returns the event's number. */
static json_int_t record(struct board *board, const struct posting *posting)
{
    json_int_t next = board->latest + 1;
    json_int_t number =
        posting->key ? sightings_number(&board->sightings, posting->key, next) : next;
    json_object_set_new(posting->event, "number", json_integer(number));
    if (number == next) {
        board->latest = number;
        archive_add(&board->history, json_deep_copy(posting->event), posting->size);
    }
    return number;
}

static void warn_of_failures(struct branch *branch, json_t *failed)
{
    const char *id;
    json_t *why;
    branch->undelivered += json_object_size(failed);
    json_object_foreach(failed, id, why)
        log_warn_sparingly(branch->worker->log, &branch->warnings, id,
                           "missed a published event: %s", json_string_value(why));
}

json_t *board_publish(struct branch *branch, const struct posting *posting)
{
    struct board *board = branch->board;
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    struct round round = {branch, posting, .ids = ids};
    pthread_mutex_lock(&board->lock);
    round.number = record(board, posting);
    gather(board->by_type, "type", &round);
    gather(board->by_sender, "sender", &round);
    json_t *failed = deliver(&round);
    pthread_mutex_unlock(&board->lock);
    warn_of_failures(branch, failed);
    return json_pack("{sI sI so}", "number", round.number, "delivered",
                     (json_int_t)(ids->len - json_object_size(failed)), "failed", failed);
}

json_t *board_history(struct board *board, const struct event_filter *filter)
{
    pthread_mutex_lock(&board->lock);
    json_t *events = archive_read(&board->history, filter, false);
    pthread_mutex_unlock(&board->lock);
    return events;
}
