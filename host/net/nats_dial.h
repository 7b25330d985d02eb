/* nats_dial.h: the settings of a NATS connection, and the blocking call that makes one. */
#pragma once

#include <nats/nats.h>

#include "core/config.h"

/* Holds copies, so that a thread can use it after the settings are gone. */
struct nats_dial {
    char *address, *token, *user, *password, *creds_file, *ca_file;
    char *certified_host; /* nullptr if it is that of `address` */
    bool secure;
};

struct nats_dial nats_dial_copy(struct nats_access access, const char *peer, const char *ca_file);
void nats_dial_clear(struct nats_dial *dial);

/* nullptr on failure. The connection never reconnects by itself. When it has closed, for whatever
 * reason, `closed` runs once on a thread of the library's. */
natsConnection *nats_dial(const struct nats_dial *dial, natsConnectionHandler closed, void *context,
                          struct caucus_error *error);
