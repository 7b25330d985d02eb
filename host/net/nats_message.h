/* nats_message.h: NATS messages, and what may go in one. nats.c does not check what it publishes:
 * a space or a line break in a subject would change the command. */
#pragma once

#include <glib.h>

#include "caucus.h"

enum { NATS_STATUS_NO_RESPONDERS = 503 };

/* A message that has arrived. All of it lasts until the callback returns. */
struct nats_message {
    const char *subject;
    const char *reply; /* nullptr if there is none; the sender chose it */
    const char *data;  /* followed by a NUL */
    size_t length;
    void *native;
};

/* The first value of a header, or nullptr. Names are case-sensitive. */
const char *nats_header(const struct nats_message *message, const char *name);
int nats_header_count(const struct nats_message *message, const char *name);
bool nats_has_headers(const struct nats_message *message);
/* The status of an empty message, such as 404, 408 or 503, or else 0. The words that go with it
 * are in the header "Description". */
int nats_status(const struct nats_message *message);

/* A message to send, all borrowed. Only `subject` is required. */
struct nats_outgoing {
    const char *subject, *reply;
    const char *const *headers; /* name, value, name, value, nullptr */
    const void *data;
    size_t length;
};

/* Fails with CAUCUS_INVALID. */
bool nats_outgoing_check(const struct nats_outgoing *message, struct caucus_error *error);
/* What counts against the server's max_payload: the data and the headers. */
size_t nats_outgoing_size(const struct nats_outgoing *message);

/* One literal name of a sane length. */
bool nats_is_subject(const char *text);
/* The same, where a token may also be "*", and the last may be ">". */
bool nats_is_pattern(const char *text);
/* One token of a literal subject. */
bool nats_is_token(const char *text);
/* A subject that is neither an inbox nor one of the server's own. */
bool nats_is_plain_subject(const char *text);
/* A subject that clients, or the server between accounts, make for replies. Ask this before
 * answering a stranger, who could otherwise have us publish anywhere. Accepts nullptr. */
bool nats_is_inbox(const char *text);
