/* sightings.h: each loop hears another process's publication by itself, which keeps it in order
 * with that sender's other events. This holds its number from the first loop to the last. It has no
 * lock of its own. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Starts zeroed. */
struct sightings {
    unsigned loops; /* that hear publications; count each before it subscribes */

    GQueue open;
    GHashTable *by_key; /* nullptr until there is one */
};

/* The number that the publication `key` was given. If it is new, that is `next`. */
json_int_t sightings_number(struct sightings *sightings, const char *key, json_int_t next);
void sightings_clear(struct sightings *sightings);
