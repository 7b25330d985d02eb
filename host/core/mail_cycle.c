/* Finds waits that could never end. A handler waits for the letters that it has sent, and a queued
 * letter for any one of those that fill its mailbox's readers. */
#include "core/json.h"
#include "core/mail_office.h"

struct search {
    uint64_t number;
    const struct letter *sender;
};

static bool mailbox_needs_sender(struct mailbox *mailbox, const struct search *search);

/* Whether `letter` cannot finish before the sender's own does. */
static bool letter_needs_sender(const struct letter *letter, const struct search *search)
{
    if (letter == search->sender)
        return true;
    if (!letter->reader)
        return mailbox_needs_sender(letter->mailbox, search);
    LIST_EACH(link, &letter->children)
        if (letter_needs_sender(link->data, search))
            return true;
    return false;
}

/* A mailbox that the search is still inside counts as free, so in doubt a wait is allowed. */
static bool mailbox_needs_sender(struct mailbox *mailbox, const struct search *search)
{
    if (mailbox->search == search->number)
        return mailbox->stuck;
    mailbox->search = search->number;
    mailbox->stuck = false;
    if (mailbox->vacant.head)
        return false;
    LIST_EACH(link, &mailbox->running)
        if (!letter_needs_sender(link->data, search))
            return false;
    mailbox->stuck = true;
    return true;
}

/* A chain of waits that has been through another process is known only by its names. */
static bool waits_from_afar(const struct mailbox *mailbox, const struct mail *mail)
{
    for (const struct letter *letter = mail->cause.letter; letter; letter = letter->parent)
        if (letter->route == mailbox->route && json_array_has(letter->waiting, mailbox->name))
            return true;
    return json_array_has(mail->waiting, mailbox->name);
}

bool mail_would_deadlock(struct office *office, struct mailbox *mailbox, const struct mail *mail)
{
    struct search search = {++office->searches, mail->cause.letter};
    return !mailbox->vacant.head && (waits_from_afar(mailbox, mail) ||
                                     (search.sender && mailbox_needs_sender(mailbox, &search)));
}

bool letter_waits_for(struct office *office, const struct letter *letter,
                      const struct letter *other)
{
    return letter_needs_sender(letter, &(struct search){++office->searches, other});
}

bool route_waits_for(const struct route *route, const struct letter *letter)
{
    for (; letter; letter = letter->parent)
        if (letter->route == route)
            return true;
    return false;
}

json_t *mail_waiting(struct worker *worker, const struct mail_kind *kind, struct cause cause)
{
    struct office *office = desk_of(worker)->office;
    json_t *names = json_array();
    pthread_mutex_lock(&office->lock);
    for (const struct letter *letter = cause.letter; letter; letter = letter->parent) {
        if (letter->route->kind != kind)
            continue;
        json_array_append_new(names, json_string(letter->mailbox->name));
        for (size_t i = 0; i < json_array_size(letter->waiting); i++)
            json_array_append_new(names, json_copy(json_array_get(letter->waiting, i)));
    }
    pthread_mutex_unlock(&office->lock);
    return names;
}
