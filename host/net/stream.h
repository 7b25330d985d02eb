/* stream.h: one outgoing TCP connection, with or without TLS. */
#pragma once

#include "core/loop.h"
#include "net/tls.h"

struct stream;

/* These run on the loop, never from inside a stream_ function. Only `failed` may close the stream,
 * and it must. */
struct stream_listener {
    void (*connected)(void *context);
    /* `data` is borrowed. Returns false, with `error` set, to make the stream fail. */
    bool (*received)(void *context, const char *data, size_t length, struct caucus_error *error);
    void (*failed)(void *context, const struct caucus_error *error);
    void *context;
};

/* Looks `host` up and tries each of its addresses. `tls` may be nullptr. */
struct stream *stream_open(struct loop *loop, const char *host, int port, SSL_CTX *tls,
                           struct stream_listener listener);
/* Takes `data`, which is not empty. Only once connected. */
void stream_write(struct stream *stream, GString *data);
/* No callback runs after this. Accepts nullptr. */
void stream_close(struct stream *stream);
