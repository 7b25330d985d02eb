/* http_stand_in.h: a replacement for the network, for tests. Requests are checked, packed and timed
 * as ever. It is set in the config, and runs on the loop of the client that calls it. */
#pragma once

#include "net/http_packet.h"

struct http_stand_in {
    /* Returns its own record of the request, and must not answer yet. It may keep `packet` and
     * `transfer` until that record is released. */
    void *(*take)(struct http_stand_in *stand_in, struct http_transfer *transfer,
                  const struct http_packet *packet);
    /* The request has been answered, cancelled or timed out. */
    void (*release)(void *record);
};

/* Ends the request with `response`, whose `transfer` it fills in. `headers` is optional:
 * name, value, name, value, ..., nullptr. */
void http_answer(struct http_transfer *transfer, struct http_response response,
                 const char *const *headers);
