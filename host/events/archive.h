/* archive.h: the newest events, up to a count and a size. It has no lock of its own. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Set the limits and zero the rest. */
struct archive {
    unsigned most_events;
    size_t most_bytes;

    GQueue entries;
    size_t bytes;
};

/* A field that is nullptr or 0 matches every event. */
struct event_filter {
    const char *type, *sender;
    json_int_t after; /* a number; only for an archive whose numbers rise */
};

/* By its type and sender. */
bool event_matches(const json_t *event, const struct event_filter *filter);

/* Takes `event`, and forgets the oldest to make room. Returns how many. */
unsigned archive_add(struct archive *archive, json_t *event, size_t size);
/* Copies of those that match, oldest first, in an array that the caller owns. */
json_t *archive_read(struct archive *archive, const struct event_filter *filter, bool remove);
void archive_clear(struct archive *archive);
