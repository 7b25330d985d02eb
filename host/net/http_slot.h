/* http_slot.h: a libcurl easy handle that carries one request after another. */
#pragma once

#include "net/http_multi.h"
#include "net/http_packet.h"
#include "net/tls.h"

/* What the slots of one client have in common. */
struct http_shared {
    const struct caucus_config *config;
    X509_STORE *trust; /* loaded for the first TLS connection */
};

struct http_slot {
    struct http_multi *multi;
    CURL *easy;
    GArray *header_list;
    GString *body;
    char detail[CURL_ERROR_SIZE];

    void *owner;                      /* of the request; nullptr while the slot is free */
    const struct http_packet *packet; /* borrowed */
    http_observer *observe;           /* optional */
    void *observer;
    unsigned header_count;
    bool maybe_sent;
};

/* `shared` must outlive the slot. */
struct http_slot *http_slot_new(struct http_multi *multi, struct http_shared *shared);
/* Release it first. Accepts nullptr. */
void http_slot_free(struct http_slot *slot);
struct http_slot *http_slot_of(CURL *easy);

void http_slot_start(struct http_slot *slot, const struct http_packet *packet, void *owner);
/* Ends the transfer, finished or not, and forgets its response. */
void http_slot_release(struct http_slot *slot);
/* Why the transfer ended with `result`, which is not CURLE_OK. */
void http_slot_explain(const struct http_slot *slot, CURLcode result, struct caucus_error *error);
