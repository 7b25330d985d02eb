/* The receiver's side of the mail: who listens, and calling their handlers. */
#include "core/error.h"
#include "core/mail_office.h"

/* Readers. These need the lock. */

static void review_vacancy(struct reader *reader)
{
    struct mailbox *mailbox = reader->mailbox;
    bool takes_more = !reader->closed || mailbox->open_readers == 0;
    if (takes_more && reader->busy < reader->capacity)
        list_append(&mailbox->vacant, &reader->vacant_link, reader);
    else
        list_remove(&mailbox->vacant, &reader->vacant_link);
}

void mailbox_dispatch(struct mailbox *mailbox, const struct desk *here)
{
    while (mailbox->queued.head && mailbox->vacant.head) {
        struct letter *letter = list_shift(&mailbox->queued);
        struct reader *reader = list_shift(&mailbox->vacant);
        letter->reader = reader;
        reader->busy++;
        review_vacancy(reader);
        list_append(&mailbox->running, &letter->link, letter);
        list_append(&reader->desk->arrivals, &letter->desk_link, letter);
        desk_ring(reader->desk, here);
    }
}

/* After any change to a reader. May free it, and its mailbox. */
static void review(struct reader *reader)
{
    struct mailbox *mailbox = reader->mailbox;
    review_vacancy(reader);
    mailbox_dispatch(mailbox, reader->desk);
    if (!reader->closed || reader->busy > 0)
        return;
    list_remove(&mailbox->vacant, &reader->vacant_link);
    g_free(reader);
    if (--mailbox->readers == 0) {
        g_free(mailbox->name);
        g_free(mailbox);
    }
}

static struct reader *open_reader(struct agent *agent, struct route *route, const char *name)
{
    struct mailbox *mailbox = g_hash_table_lookup(route->mailboxes, name);
    if (!mailbox) {
        mailbox = g_new(struct mailbox, 1);
        *mailbox = (struct mailbox){.route = route, .name = g_strdup(name)};
        g_hash_table_insert(route->mailboxes, mailbox->name, mailbox);
    }
    mailbox->readers++;
    mailbox->open_readers++;
    struct reader *reader = g_new(struct reader, 1);
    *reader = (struct reader){.agent = agent, .desk = desk_of(agent->worker), .mailbox = mailbox};
    return reader;
}

static void close_reader(struct reader *reader)
{
    struct mailbox *mailbox = reader->mailbox;
    reader->closed = true;
    if (--mailbox->open_readers == 0)
        g_hash_table_remove(mailbox->route->mailboxes, mailbox->name);
    review(reader);
}

/* Handling letters */

/* Takes `value`. */
static void conclude(struct letter *letter, json_t *value, const struct caucus_error *error)
{
    struct reader *reader = letter->reader;
    struct office *office = reader->desk->office;
    pthread_mutex_lock(&office->lock);
    letter->route->counts.handled += !error;
    letter->route->counts.failed += error != nullptr;
    list_remove(&reader->mailbox->running, &letter->link);
    letter_finish(letter, reader->desk, value, error);
    reader->busy--;
    review(reader);
    pthread_mutex_unlock(&office->lock);
}

static void on_handled(void *context, const struct call_result *result)
{
    struct letter *letter = context;
    struct desk *desk = letter->reader->desk;
    const struct agent *agent = letter->reader->agent;
    const char *handler = letter->route->kind->handler;
    struct caucus_error error;
    if (!result->error) { /* a reference must not be shared by threads */
        bool stays = letter->sender == desk;
        conclude(letter, stays ? json_incref(result->value) : json_deep_copy(result->value),
                 nullptr);
    } else if (result->error->code == CAUCUS_CANCELLED) {
        fail(&error, CAUCUS_CANCELLED, "%s stopped during its %s", agent->id, handler);
        conclude(letter, nullptr, &error);
    } else {
        g_autofree char *what = g_strconcat(handler, " failed", nullptr);
        agent_log_failure(agent, what, result);
        fail(&error, CAUCUS_FAILED, "%s of %s failed: %s", handler, agent->id,
             result->error->message);
        conclude(letter, nullptr, &error);
    }
    desk_open_arrivals(desk); /* now, so that an agent that is stopping never looks idle */
}

static void open_letter(struct letter *letter, bool awaited)
{
    const struct agent *agent = letter->reader->agent;
    const char *handler = letter->route->kind->handler;
    if (!letter->arguments[0]) {
        conclude(letter, nullptr, nullptr);
    } else if (!agent->script || !script_has(agent->script, handler)) {
        struct caucus_error error;
        fail(&error, CAUCUS_CANCELLED, "%s no longer has an %s", agent->id, handler);
        conclude(letter, nullptr, &error);
    } else {
        json_auto_t *first = g_steal_pointer(&letter->arguments[0]);
        json_auto_t *second = g_steal_pointer(&letter->arguments[1]);
        struct call_request request = {handler,
                                       {first, second},
                                       .time_limit = agent->worker->config->time_limit,
                                       .wants_value = awaited,
                                       .cause = {letter->depth, .letter = letter}};
        script_call(agent->script, &request, on_handled, letter);
    }
}

void desk_open_arrivals(struct desk *desk)
{
    for (;;) {
        pthread_mutex_lock(&desk->office->lock);
        struct letter *letter = list_shift(&desk->arrivals);
        bool awaited = letter && letter->answer;
        pthread_mutex_unlock(&desk->office->lock);
        if (!letter)
            return;
        open_letter(letter, awaited);
    }
}

/* Listening */

/* An agent's open readers. */
struct listener {
    struct desk *desk;
    GQueue readers;
};

static void *create_listener(void *owner)
{
    struct listener *listener = g_new(struct listener, 1);
    *listener = (struct listener){.desk = desk_of(((struct agent *)owner)->worker)};
    return listener;
}

static void destroy_listener(void *part)
{
    g_autofree struct listener *listener = part;
    pthread_mutex_lock(&listener->desk->office->lock);
    while (listener->readers.head)
        close_reader(list_shift(&listener->readers));
    pthread_mutex_unlock(&listener->desk->office->lock);
    desk_open_arrivals(listener->desk); /* with no script, this refuses all that is left */
}

static struct reader *find_reader(const struct listener *listener, const struct route *route)
{
    LIST_EACH(link, &listener->readers)
        if (((struct reader *)link->data)->mailbox->route == route)
            return link->data;
    return nullptr;
}

void mail_listen(struct agent *agent, const struct mail_kind *kind, const char *name,
                 unsigned capacity)
{
    static const struct part_type listener_type = {create_listener, destroy_listener};
    if (!name && !parts_find(&agent->parts, &listener_type))
        return;
    struct listener *listener = agent_part(agent, &listener_type);
    struct office *office = listener->desk->office;
    pthread_mutex_lock(&office->lock);
    struct route *route = office_route(office, kind);
    struct reader *reader = find_reader(listener, route);
    if (reader && g_strcmp0(reader->mailbox->name, name) != 0) {
        list_remove(&listener->readers, &reader->agent_link);
        close_reader(g_steal_pointer(&reader));
    }
    if (name) {
        reader = reader ? reader : open_reader(agent, route, name);
        list_append(&listener->readers, &reader->agent_link, reader);
        reader->capacity = capacity;
        review(reader);
    }
    pthread_mutex_unlock(&office->lock);
    desk_open_arrivals(listener->desk);
}
