#include "events/sightings.h"

#include "core/list.h"
#include "core/text.h"

/* A loop that is disconnected never hears some, so they must be forgotten without it. */
enum {
    MOST_LAG = 1 << 21,     /* more than fit in a loop's queue of NATS messages */
    MOST_OVERTAKEN = 10000, /* by which two loops may differ on the order of several senders */
};

struct sighting {
    char *key;
    json_int_t number;
    unsigned awaited; /* loops */
    GList link;
};

static void forget(struct sightings *sightings, struct sighting *sighting)
{
    list_remove(&sightings->open, &sighting->link);
    g_hash_table_remove(sightings->by_key, sighting->key);
    g_free(sighting->key);
    g_free(sighting);
}

static void forget_below(struct sightings *sightings, json_int_t number)
{
    for (struct sighting *oldest;
         (oldest = g_queue_peek_head(&sightings->open)) && oldest->number < number;)
        forget(sightings, oldest);
}

json_int_t sightings_number(struct sightings *sightings, const char *key, json_int_t next)
{
    if (sightings->loops < 2)
        return next;
    if (!sightings->by_key)
        sightings->by_key = text_table_new();
    struct sighting *sighting = g_hash_table_lookup(sightings->by_key, key);
    if (!sighting) {
        forget_below(sightings, next - MOST_LAG);
        sighting = g_new(struct sighting, 1);
        *sighting = (struct sighting){g_strdup(key), next, .awaited = sightings->loops};
        list_append(&sightings->open, &sighting->link, sighting);
        g_hash_table_insert(sightings->by_key, sighting->key, sighting);
    }
    json_int_t number = sighting->number;
    if (--sighting->awaited == 0) {
        forget(sightings, sighting);
        forget_below(sightings, number - MOST_OVERTAKEN);
    }
    return number;
}

void sightings_clear(struct sightings *sightings)
{
    forget_below(sightings, G_MAXINT64);
    g_clear_pointer(&sightings->by_key, g_hash_table_destroy);
}
