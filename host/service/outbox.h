/* outbox.h: invitations and result hints on their way to the buses. Each is stored in the same
 * transaction as the change that it announces, and kept until its bus has confirmed it. */
#pragma once

#include <jansson.h>

#include "net/bus.h"
#include "service/storage.h"

struct outbox;

/* Text only, so that it can go to the writer's thread. */
struct letter {
    char *channels, *message;
    char *on_nats; /* optional: in place of `message` there */
};

/* For an election as form_election makes it. Each is ended with letter_clear. */
struct letter letter_of_invitation(const json_t *election);
struct letter letter_of_result(const json_t *report);
void letter_clear(struct letter *letter);

struct outbox *outbox_new(struct loop *loop, struct log *log, struct storage *storage);
/* Before any letter is stored. Borrows the bus. */
void outbox_add_bus(struct outbox *outbox, struct bus *bus);
/* Sends and writes no more. What is left goes out after the next start. */
void outbox_stop(struct outbox *outbox);
/* After its buses, and once the storage is idle. Accepts nullptr. */
void outbox_free(struct outbox *outbox);

/* From a chore's `work`. */
bool outbox_store(const struct outbox *outbox, struct database *database,
                  const struct letter *letter);
/* Sends what has been committed. */
void outbox_flush(struct outbox *outbox);
