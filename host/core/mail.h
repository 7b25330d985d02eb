/* mail.h: carries JSON to a handler of an agent on any worker, and brings the answer back.
 *
 * A mailbox has a name, and hands its letters in order to the agents that listen to it. Each
 * function belongs to the thread of the worker or agent that it is given. */
#pragma once

#include <stdint.h>

#include "core/agent.h"

/* A family of mailboxes. Its address is the key. */
struct mail_kind {
    const char *handler;
    const char *noun; /* for "there is no NOUN called NAME" */
};

/* Lets the agent take up to `capacity` letters at once from the mailbox `name`, in place of any
 * other of this kind. nullptr for none. The last to leave a mailbox still handles what is in it. */
void mail_listen(struct agent *agent, const struct mail_kind *kind, const char *name,
                 unsigned capacity);

/* `value` is borrowed, and JSON null for nil. A handler's failure is CAUCUS_FAILED. */
typedef void mail_answer(void *context, json_t *value, const struct caucus_error *error);

struct mail {
    const struct mail_kind *kind;
    const char *to;
    /* Taken, also on failure; nothing else may refer to them. With none, no handler is called, so
     * the answer says only that the letters before it have had their turn. */
    json_t *arguments[2];
    size_t size; /* of their text */
    struct cause cause;
    const json_t *waiting; /* optional: what mail_waiting said in the process that sent this */
    mail_answer *answer;   /* optional; runs once, later */
    void *context;
    bool rationed; /* its sender has only so many under way, so a full backlog does not refuse it */
};

/* With an `answer`, sets `*letter`, which is valid until that runs. Fails with CAUCUS_NOT_FOUND,
 * CAUCUS_OVERLOADED or CAUCUS_CYCLE. */
bool mail_send(struct worker *worker, const struct mail *mail, struct letter **letter,
               struct caucus_error *error);
/* Gives each of `names` the first argument, of which all share one copy, counted once in the
 * backlog. Reads neither `to` nor `answer`. Returns why, by name, for each that refused it; the
 * caller owns that. */
json_t *mail_send_to_each(struct worker *worker, const struct mail *mail, const GPtrArray *names);
/* Answers once every mailbox of the kind is empty, and none of its handlers runs. nullptr on
 * failure. Reads only `kind`, `cause`, `answer` and `context`. */
struct letter *mail_await_idle(struct worker *worker, const struct mail *mail,
                               struct caucus_error *error);
/* `answer` will not run. The letter is still handled. Accepts nullptr. */
void mail_abandon(struct letter *letter);
/* Empties a cause's `loose` list, since it is now `cause` that waits for those letters. One that
 * would close a circle is answered in here with CAUCUS_CYCLE, and still handled. */
void mail_hand_over(struct worker *worker, GQueue *loose, struct cause cause);

/* The names of the mailboxes of this kind that wait for `cause`. The caller owns the array. */
json_t *mail_waiting(struct worker *worker, const struct mail_kind *kind, struct cause cause);

struct mail_counts {
    uint64_t unfinished, handled, failed;
    uint64_t late; /* answers that nobody waited for any more */
};

/* For a survey: the counts of the whole host, which only one of its workers gives. */
bool mail_counts(struct worker *worker, const struct mail_kind *kind, struct mail_counts *counts);
