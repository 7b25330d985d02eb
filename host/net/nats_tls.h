/* nats_tls.h: TLS on a stream that is connected already, since a NATS server greets in the clear.
 */
#pragma once

#include "net/stream.h"

/* Starts the handshake with a server that must prove to be `host`. End it with SSL_free. */
SSL *nats_tls_start(SSL_CTX *context, const char *host, struct stream *stream);
/* Takes records from the stream, and appends what they held to `input`. */
bool nats_tls_read(SSL *tls, const char *records, size_t length, GString *input,
                   struct caucus_error *error);
/* Takes `data`. Only once SSL_is_init_finished. */
void nats_tls_write(SSL *tls, GString *data);
