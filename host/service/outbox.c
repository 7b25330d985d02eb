#include "service/outbox.h"

#include <string.h>

#include "core/backoff.h"
#include "core/bounds.h"
#include "core/json.h"
#include "service/forms.h"
#include "service/records.h"

enum {
    /* What is in memory for each bus, and too little to overload one. The rest is on the disk. */
    WINDOW_PARCELS = 256,
    WINDOW_BYTES = 4 * MEBIBYTE,
    /* A bus that is up and still fails has refused the message, and has logged why. */
    MAX_REFUSALS = 5,
};

struct route {
    struct outbox *outbox;
    struct bus *bus;
    const char *name;
    int64_t cursor; /* the newest letter that was taken up */
    GQueue parcels;
    size_t bytes; /* of their messages */
};

struct outbox {
    struct loop *loop;
    struct log *log;
    struct storage *storage;
    struct route routes[2];
    unsigned route_count;
    struct timer flush;
    bool stopped;
};

/* One letter on one bus. */
struct parcel {
    struct route *route;
    int64_t number;
    char **channels;
    GBytes *message;
    unsigned failures, refusals;
    struct timer retry;
    struct chore removal;
    GList link;
};

/* Letters */

/* Takes `message`. No id has a control character, so none is split by a newline. */
static struct letter address(const json_t *election, bool creator, json_t *message)
{
    json_auto_t *members = election_members(election, creator);
    GString *channels = g_string_new(nullptr);
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at))
        g_string_append(g_string_append(channels, channels->len ? "\n" : ""),
                        json_object_iter_key(at));
    struct letter letter = {g_string_free(channels, FALSE), .message = json_to_text(message)};
    json_decref(message);
    return letter;
}

static json_t *invitation(const json_t *election, const char *custom_key)
{
    const json_t *task = json_object_get(election, "task");
    return json_pack("{s:s, s:O, s:{s:O, s:O}}", "event_type", "voting_invite", "sender_subject_id",
                     json_object_get(task, "created_by_subject_id"), "event_data", custom_key,
                     json_object_get(task, "custom_data"), "voting_info",
                     json_object_get(election, "subject_spec"));
}

/* Upstream gives the custom data another name on NATS. */
struct letter letter_of_invitation(const json_t *election)
{
    struct letter letter = address(election, false, invitation(election, "custom_data"));
    json_auto_t *on_nats = invitation(election, "dsl_output");
    letter.on_nats = json_to_text(on_nats);
    return letter;
}

struct letter letter_of_result(const json_t *report)
{
    json_t *id = json_object_get(json_object_get(report, "task"), "social_task_id");
    return address(report, true,
                   json_pack("{s:s, s:O, s:{s:O, s:O, s:O}}", "event_type", "voting_result",
                             "task_id", id, "event_data", "social_task_id", id, "winners",
                             json_object_get(report, "winners"), "post_award_payload",
                             json_object_get(report, "post_award_payload")));
}

void letter_clear(struct letter *letter)
{
    g_clear_pointer(&letter->channels, g_free);
    g_clear_pointer(&letter->message, g_free);
    g_clear_pointer(&letter->on_nats, g_free);
}

bool outbox_store(const struct outbox *outbox, struct database *database,
                  const struct letter *letter)
{
    for (unsigned i = 0; i < outbox->route_count; i++) {
        const char *bus = outbox->routes[i].name;
        bool differs = letter->on_nats && strcmp(bus, "NATS") == 0;
        if (!database_run(database, "INSERT INTO outbox (bus, channels, message) VALUES (?, ?, ?)",
                          "ttt", bus, letter->channels,
                          differs ? letter->on_nats : letter->message))
            return false;
    }
    return true;
}

/* Sending */

static bool has_room(const struct route *route)
{
    return route->parcels.length < WINDOW_PARCELS && route->bytes < WINDOW_BYTES;
}

static void free_parcel(struct parcel *parcel)
{
    timer_stop(parcel->route->outbox->loop, &parcel->retry);
    g_strfreev(parcel->channels);
    g_bytes_unref(parcel->message);
    g_free(parcel);
}

static void remove_letter(struct chore *chore, struct database *database)
{
    database_run(database, "DELETE FROM outbox WHERE number = ?", "i",
                 OWNER(chore, struct parcel, removal)->number);
}

/* A letter that stays is only sent again after a restart, and agents expect repeats. */
static void on_removed(struct chore *chore, const struct caucus_error *)
{
    free_parcel(OWNER(chore, struct parcel, removal));
}

static void on_published(void *context, bool sent)
{
    struct parcel *parcel = context;
    struct route *route = parcel->route;
    struct outbox *outbox = route->outbox;
    if (outbox->stopped)
        return;
    parcel->refusals = bus_ready(route->bus) ? parcel->refusals + 1 : 0;
    if (!sent && parcel->refusals < MAX_REFUSALS) {
        timer_start(outbox->loop, &parcel->retry,
                    backoff_delay(BACKOFF_NETWORK, ++parcel->failures));
        return;
    }
    if (!sent)
        log_write(outbox->log, CAUCUS_ERROR, nullptr,
                  "giving up on a message that %s keeps refusing; agents must look the task up",
                  route->name);
    if (!has_room(route))
        timer_start(outbox->loop, &outbox->flush, 0);
    list_remove(&route->parcels, &parcel->link);
    route->bytes -= g_bytes_get_size(parcel->message);
    storage_write(outbox->storage, &parcel->removal);
}

static void publish(struct timer *timer)
{
    struct parcel *parcel = OWNER(timer, struct parcel, retry);
    if (!parcel->route->outbox->stopped)
        bus_publish(parcel->route->bus, (const char *const *)parcel->channels, parcel->message,
                    on_published, parcel);
}

static void fill_window(struct route *route, struct database *database)
{
    sqlite3_stmt *row = database_query(
        database,
        "SELECT number, channels, message FROM outbox WHERE bus = ? AND number > ? ORDER BY number",
        "ti", route->name, route->cursor);
    while (has_room(route) && database_row(database, row)) {
        const char *message = column_text(row, 2);
        route->cursor = sqlite3_column_int64(row, 0);
        struct parcel *parcel = g_new(struct parcel, 1);
        *parcel = (struct parcel){route,
                                  route->cursor,
                                  g_strsplit(column_text(row, 1), "\n", 0),
                                  g_bytes_new(message, strlen(message)),
                                  .retry.fire = publish,
                                  .removal = {.work = remove_letter, .done = on_removed}};
        list_append(&route->parcels, &parcel->link, parcel);
        route->bytes += g_bytes_get_size(parcel->message);
        publish(&parcel->retry);
    }
    sqlite3_reset(row);
}

void outbox_flush(struct outbox *outbox)
{
    struct database *database = storage_peek(outbox->storage);
    for (unsigned i = 0; i < outbox->route_count && !outbox->stopped; i++)
        fill_window(&outbox->routes[i], database);
    struct caucus_error why;
    if (database_failed(database, &why)) {
        log_write(outbox->log, CAUCUS_ERROR, nullptr, "messages wait: %s", why.message);
        timer_start(outbox->loop, &outbox->flush, BACKOFF_NETWORK.most);
    }
}

static void on_flush(struct timer *timer)
{
    outbox_flush(OWNER(timer, struct outbox, flush));
}

/* Creation and destruction */

struct outbox *outbox_new(struct loop *loop, struct log *log, struct storage *storage)
{
    struct outbox *outbox = g_new(struct outbox, 1);
    *outbox = (struct outbox){loop, log, storage, .flush.fire = on_flush};
    timer_start(loop, &outbox->flush, 0);
    return outbox;
}

void outbox_add_bus(struct outbox *outbox, struct bus *bus)
{
    g_assert(outbox->route_count < G_N_ELEMENTS(outbox->routes));
    outbox->routes[outbox->route_count++] = (struct route){outbox, bus, .name = bus_name(bus)};
}

void outbox_stop(struct outbox *outbox)
{
    outbox->stopped = true;
}

void outbox_free(struct outbox *outbox)
{
    if (!outbox)
        return;
    for (unsigned i = 0; i < outbox->route_count; i++)
        for (struct parcel *parcel; (parcel = list_shift(&outbox->routes[i].parcels));)
            free_parcel(parcel);
    timer_stop(outbox->loop, &outbox->flush);
    g_free(outbox);
}
