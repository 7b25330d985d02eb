/* The sender's side of the mail: posting letters, and bringing answers back. */
#include "core/bounds.h"
#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "core/mail_office.h"
#include "core/text.h"

/* The office */

static void free_route(void *data)
{
    struct route *route = data;
    g_hash_table_destroy(route->mailboxes);
    g_free(route);
}

static void *create_office(void *)
{
    struct office *office = g_new(struct office, 1);
    *office = (struct office){.routes = g_ptr_array_new_with_free_func(free_route),
                              .desks = g_ptr_array_new_with_free_func(g_free)};
    pthread_mutex_init(&office->lock, nullptr);
    return office;
}

static void destroy_office(void *part)
{
    struct office *office = part;
    g_ptr_array_unref(office->routes);
    g_ptr_array_unref(office->desks);
    pthread_mutex_destroy(&office->lock);
    g_free(office);
}

struct route *office_route(struct office *office, const struct mail_kind *kind)
{
    for (unsigned i = 0; i < office->routes->len; i++)
        if (((struct route *)office->routes->pdata[i])->kind == kind)
            return office->routes->pdata[i];
    struct route *route = g_new(struct route, 1);
    *route = (struct route){.kind = kind, .mailboxes = text_table_new()};
    g_ptr_array_add(office->routes, route);
    return route;
}

/* Letters */

static void free_letter(struct letter *letter)
{
    json_decref(letter->arguments[0]);
    json_decref(letter->arguments[1]);
    json_decref(letter->waiting);
    json_decref(letter->value);
    g_free(letter->error);
    g_free(letter);
}

static void release_circular(struct office *office, struct circular *circular)
{
    if (!circular || --circular->holders > 0)
        return;
    office->bytes -= circular->size;
    json_decref(circular->argument);
    g_free(circular);
}

static void orphan(struct letter *letter)
{
    if (letter->siblings)
        list_remove(letter->siblings, &letter->sibling_link);
    letter->siblings = nullptr;
    letter->parent = nullptr;
}

static void adopt(struct letter *letter, struct cause cause)
{
    orphan(letter);
    letter->parent = cause.letter;
    letter->siblings = cause.letter ? &cause.letter->children : cause.loose;
    if (letter->siblings)
        list_append(letter->siblings, &letter->sibling_link, letter);
}

static void send_back(struct letter *letter, const struct desk *here)
{
    letter->finished = true;
    list_append(&letter->sender->answers, &letter->desk_link, letter);
    desk_ring(letter->sender, here);
}

static void release_idlers(struct route *route, const struct desk *here)
{
    while (route->counts.unfinished == 0 && route->idlers.head)
        send_back(list_shift(&route->idlers), here);
}

void letter_finish(struct letter *letter, const struct desk *here, json_t *value,
                   const struct caucus_error *error)
{
    struct route *route = letter->route;
    orphan(letter);
    while (letter->children.head)
        orphan(letter->children.head->data);
    here->office->bytes -= letter->size;
    release_circular(here->office, letter->circular);
    route->counts.unfinished--;
    route->counts.late += letter->abandoned;

    letter->value = value;
    letter->error = error ? g_memdup2(error, sizeof *error) : nullptr;
    if (letter->answer)
        send_back(letter, here);
    else
        free_letter(letter);
    release_idlers(route, here);
}

/* Desks */

static struct letter *next_answer(struct desk *desk)
{
    pthread_mutex_lock(&desk->office->lock);
    struct letter *letter = list_shift(&desk->answers);
    pthread_mutex_unlock(&desk->office->lock);
    return letter;
}

static void attend(struct job *job)
{
    struct desk *desk = OWNER(job, struct desk, job);
    desk_open_arrivals(desk);
    for (struct letter *letter; (letter = next_answer(desk)); free_letter(letter))
        letter->answer(letter->context, letter->value ? letter->value : json_null(), letter->error);
}

static void on_post(void *data)
{
    struct desk *desk = data;
    pthread_mutex_lock(&desk->office->lock);
    desk->posted = false;
    pthread_mutex_unlock(&desk->office->lock);
    attend(&desk->job);
}

void desk_ring(struct desk *desk, const struct desk *here)
{
    if (desk == here) {
        job_queue(desk->worker->loop, &desk->job);
    } else if (!desk->posted) {
        desk->posted = true;
        loop_post(desk->worker->loop, on_post, desk);
    }
}

static void *create_desk(void *owner)
{
    static const struct part_type office_type = {create_office, destroy_office};
    struct worker *worker = owner;
    struct office *office = host_part(worker->host, &office_type);
    struct desk *desk = g_new(struct desk, 1);
    *desk = (struct desk){.office = office, .worker = worker, .job.run = attend};
    pthread_mutex_lock(&office->lock);
    g_ptr_array_add(office->desks, desk);
    pthread_mutex_unlock(&office->lock);
    return desk;
}

static void leave_desk(void *part)
{
    struct desk *desk = part;
    job_cancel(desk->worker->loop, &desk->job);
}

static const struct part_type desk_type = {create_desk, leave_desk};

struct desk *desk_of(struct worker *worker)
{
    return worker_part(worker, &desk_type);
}

/* Sending */

static struct letter *write_letter(struct desk *desk, const struct mail *mail)
{
    struct letter *letter = g_new(struct letter, 1);
    *letter = (struct letter){.sender = desk,
                              .answer = mail->answer,
                              .context = mail->context,
                              .arguments = {mail->arguments[0], mail->arguments[1]},
                              .waiting = json_deep_copy(mail->waiting),
                              .size = sizeof *letter + mail->size,
                              .depth = mail->cause.depth + 1};
    return letter;
}

static bool fail_as_cycle(const struct mailbox *mailbox, struct caucus_error *error)
{
    return fail(error, CAUCUS_CYCLE, "waiting for '%s' would never end: its %s waits for this call",
                mailbox->name, mailbox->route->kind->handler);
}

static bool admits(struct desk *desk, struct mailbox *mailbox, const struct mail *mail,
                   struct caucus_error *error)
{
    if (!mailbox)
        return fail(error, CAUCUS_NOT_FOUND, "there is no %s called '%s'", mail->kind->noun,
                    mail->to);
    if (mail->cause.depth >= MAX_CHAIN_LENGTH)
        return fail(error, CAUCUS_CYCLE,
                    "%d handlers in a row have each set off the next, so this looks like a loop",
                    MAX_CHAIN_LENGTH);
    if (mailbox->queued.length >= MAX_MAILBOX_LETTERS)
        return fail(error, CAUCUS_OVERLOADED, "'%s' has %d messages waiting", mail->to,
                    MAX_MAILBOX_LETTERS);
    size_t room = (size_t)desk->worker->config->max_backlog * MEBIBYTE;
    if (!mail->rationed && desk->office->bytes + mail->size > room)
        return fail(error, CAUCUS_OVERLOADED, "too many messages are waiting (--max-backlog)");
    if (mail->answer && mail_would_deadlock(desk->office, mailbox, mail))
        return fail_as_cycle(mailbox, error);
    return true;
}

static void deposit(struct letter *letter, struct mailbox *mailbox, struct cause cause)
{
    letter->mailbox = mailbox;
    letter->route = mailbox->route;
    letter->route->counts.unfinished++;
    letter->sender->office->bytes += letter->size;
    if (letter->answer)
        adopt(letter, cause);
    list_append(&mailbox->queued, &letter->link, letter);
    mailbox_dispatch(mailbox, letter->sender);
}

bool mail_send(struct worker *worker, const struct mail *mail, struct letter **letter,
               struct caucus_error *error)
{
    struct desk *desk = desk_of(worker);
    struct letter *written = write_letter(desk, mail);
    pthread_mutex_lock(&desk->office->lock);
    struct mailbox *mailbox =
        g_hash_table_lookup(office_route(desk->office, mail->kind)->mailboxes, mail->to);
    bool sent = admits(desk, mailbox, mail, error);
    if (sent)
        deposit(written, mailbox, mail->cause);
    pthread_mutex_unlock(&desk->office->lock);
    if (!sent)
        free_letter(written);
    else if (mail->answer)
        *letter = written;
    return sent;
}

json_t *mail_send_to_each(struct worker *worker, const struct mail *mail, const GPtrArray *names)
{
    struct desk *desk = desk_of(worker);
    struct circular *circular = g_new(struct circular, 1);
    *circular = (struct circular){mail->arguments[0], .holders = 1};
    struct mail each = {mail->kind, .size = mail->size, .cause = mail->cause};
    json_t *refusals = json_object();
    pthread_mutex_lock(&desk->office->lock);
    GHashTable *mailboxes = office_route(desk->office, mail->kind)->mailboxes;
    for (unsigned i = 0; i < names->len; i++) {
        each.to = names->pdata[i];
        struct mailbox *mailbox = g_hash_table_lookup(mailboxes, each.to);
        struct caucus_error why;
        if (!admits(desk, mailbox, &each, &why)) {
            json_object_set_new(refusals, each.to, json_lossy_string(why.message));
            continue;
        }
        desk->office->bytes += each.size;
        circular->size += each.size;
        each.size = 0; /* the first has paid for all */
        struct letter *letter = write_letter(desk, &each);
        letter->arguments[0] = json_copy(circular->argument);
        letter->circular = circular;
        circular->holders++;
        deposit(letter, mailbox, each.cause);
    }
    release_circular(desk->office, circular);
    pthread_mutex_unlock(&desk->office->lock);
    return refusals;
}

struct letter *mail_await_idle(struct worker *worker, const struct mail *mail,
                               struct caucus_error *error)
{
    struct desk *desk = desk_of(worker);
    struct letter *letter = nullptr;
    pthread_mutex_lock(&desk->office->lock);
    struct route *route = office_route(desk->office, mail->kind);
    if (route_waits_for(route, mail->cause.letter)) {
        fail(error, CAUCUS_CYCLE, "the agents are never idle while an %s waits for that",
             mail->kind->handler);
    } else {
        letter = write_letter(desk, mail);
        letter->route = route;
        list_append(&route->idlers, &letter->link, letter);
        release_idlers(route, desk);
    }
    pthread_mutex_unlock(&desk->office->lock);
    return letter;
}

void mail_abandon(struct letter *letter)
{
    if (!letter)
        return;
    struct desk *desk = letter->sender;
    pthread_mutex_lock(&desk->office->lock);
    letter->answer = nullptr;
    letter->abandoned = true;
    orphan(letter);
    if (letter->finished) {
        list_remove(&desk->answers, &letter->desk_link);
        free_letter(letter);
    } else if (!letter->mailbox) {
        list_remove(&letter->route->idlers, &letter->link);
        free_letter(letter);
    }
    pthread_mutex_unlock(&desk->office->lock);
}

/* Returns the first that would close a circle, or nullptr once all are handed over. */
static struct letter *hand_over(struct office *office, GQueue *loose, struct cause cause,
                                struct caucus_error *error)
{
    pthread_mutex_lock(&office->lock);
    struct letter *letter;
    while ((letter = g_queue_peek_head(loose)) &&
           !(cause.letter && letter_waits_for(office, letter, cause.letter)))
        adopt(letter, cause);
    if (letter)
        fail_as_cycle(letter->mailbox, error);
    pthread_mutex_unlock(&office->lock);
    return letter;
}

void mail_hand_over(struct worker *worker, GQueue *loose, struct cause cause)
{
    struct office *office = desk_of(worker)->office;
    struct caucus_error error;
    for (struct letter *letter; (letter = hand_over(office, loose, cause, &error));) {
        mail_answer *answer = letter->answer;
        void *context = letter->context;
        mail_abandon(letter);
        answer(context, json_null(), &error);
    }
}

bool mail_counts(struct worker *worker, const struct mail_kind *kind, struct mail_counts *counts)
{
    const struct desk *desk = parts_find(&worker->parts, &desk_type);
    if (!desk)
        return false;
    pthread_mutex_lock(&desk->office->lock);
    bool first = desk == desk->office->desks->pdata[0];
    *counts = office_route(desk->office, kind)->counts;
    pthread_mutex_unlock(&desk->office->lock);
    return first;
}
