/* websocket.h: the server's end of a WebSocket, over wslay. */
#pragma once

#include "net/http_server.h"

struct websocket;

/* These run on the loop, never from inside a websocket_ function, and may call any of them. */
struct websocket_listener {
    void (*message)(void *context, const char *data, size_t length);
    /* The client has left, or broken the protocol. Call websocket_close. */
    void (*ended)(void *context);
    void *context;
};

bool websocket_requested(const struct http_exchange *exchange);
/* Answers the exchange: with a refusal, and nullptr, if the handshake is wrong. A message longer
 * than `max_message` ends the connection. */
struct websocket *websocket_accept(struct loop *loop, struct http_exchange *exchange,
                                   size_t max_message, const struct websocket_listener *listener);
/* Queues a copy of `text`, which is UTF-8. */
void websocket_send(struct websocket *socket, const char *text, size_t length);
/* Whether the client has yet to take some of what was sent. Senders use it to bound the queue. */
bool websocket_congested(const struct websocket *socket);
/* Sends what fits without waiting, then a close frame, and frees it. No callback runs later. */
void websocket_close(struct websocket *socket);
