/* http_address.h: where a server listens, and what a request's Host and Origin say about it. */
#pragma once

#include <sys/socket.h>

#include <glib.h>

#include "caucus.h"

struct http_address {
    struct sockaddr_storage socket;
    bool loopback;
};

/* HOST:PORT, [IPV6]:PORT, or a PORT on 127.0.0.1. HOST is an IP address or localhost. */
bool http_address_parse(const char *text, struct http_address *address, struct caucus_error *error);
/* A listening socket, or -1. A port of 0 in `address` becomes the one that was picked. */
int http_address_listen(struct http_address *address, struct caucus_error *error);
/* As in a URL. The caller frees it. */
char *http_address_text(const struct http_address *address);

/* Why a request with these headers, each of which may be nullptr, must have come from another
 * site's page; or nullptr. `allowed` is an optional array of further host names. */
const char *http_foreign_site(const struct http_address *address, const GPtrArray *allowed,
                              const char *host, const char *origin);
