#include "modules/turnstile.h"

#include "core/bounds.h"

struct turnstile {
    struct loop *loop;
    unsigned inside;
    GQueue waiting;
    struct job admit;
};

static void admit(struct job *job)
{
    struct turnstile *turnstile = OWNER(job, struct turnstile, admit);
    while (turnstile->waiting.length && turnstile->inside < MAX_OPERATIONS_AT_ONCE) {
        struct ticket *ticket = list_shift(&turnstile->waiting);
        turnstile->inside++;
        ticket->start(ticket);
    }
}

void *turnstile_new(void *agent)
{
    struct turnstile *turnstile = g_new(struct turnstile, 1);
    *turnstile =
        (struct turnstile){.loop = ((struct agent *)agent)->worker->loop, .admit.run = admit};
    return turnstile;
}

void turnstile_free(void *turnstile)
{
    struct turnstile *self = turnstile;
    job_cancel(self->loop, &self->admit);
    g_free(self);
}

void turnstile_enter(struct turnstile *turnstile, struct ticket *ticket)
{
    ticket->turnstile = turnstile;
    list_append(&turnstile->waiting, &ticket->link, ticket);
    admit(&turnstile->admit);
}

void turnstile_leave(struct ticket *ticket)
{
    struct turnstile *turnstile = g_steal_pointer(&ticket->turnstile);
    if (list_linked(&ticket->link))
        list_remove(&turnstile->waiting, &ticket->link);
    else
        turnstile->inside--;
    /* Later, since those that wait may be about to be cancelled too. */
    if (turnstile->waiting.length)
        job_queue(turnstile->loop, &turnstile->admit);
}
