/* http_packet.h: a request, checked and copied into one block in the form that libcurl takes. */
#pragma once

#include "net/http.h"

struct http_packet {
    const char *origin; /* "scheme://host:port" in lower case, without credentials: safe to log */
    const char *method; /* upper case */
    const char *url;
    const char *headers; /* lines, each ending in a NUL; then an empty one */
    const char *body;    /* nullptr if there is none, not even an empty one */
    size_t body_length, response_limit;
    double timeout;
    bool fresh_connection;
    char text[];
};

/* The caller ends the result with g_free. nullptr if the request is malformed, and then `problem`
 * is a constant that says how. `scratch` is working space, so that packing allocates only once. */
struct http_packet *http_pack(const struct http_request *request, GString *scratch,
                              const char **problem);
