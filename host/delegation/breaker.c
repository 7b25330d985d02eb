/* Keeps an agent from a queue whose tasks keep failing. */
#include "core/clock.h"
#include "core/error.h"
#include "delegation/depot.h"

struct breaker {
    unsigned failures; /* in a row */
    double last_try;
};

/* The agent's breakers by queue. One that has no failures is not kept. */
static void *create(void *)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void destroy(void *part)
{
    g_hash_table_destroy(part);
}

static const struct part_type breakers_type = {create, destroy};

bool breaker_allows(struct agent *agent, const char *queue, const struct fan_out_terms *terms,
                    struct caucus_error *error)
{
    struct breaker *breaker =
        terms->breaker ? g_hash_table_lookup(agent_part(agent, &breakers_type), queue) : nullptr;
    if (!breaker || breaker->failures < terms->breaker)
        return true;
    if (clock_steady() < breaker->last_try + terms->cooldown)
        return fail(error, CAUCUS_CIRCUIT_OPEN, "the last %u tasks for '%s' failed",
                    breaker->failures, queue);
    breaker->last_try = clock_steady(); /* so that only this one tests the queue */
    return true;
}

void breaker_record(struct agent *agent, const char *queue, const struct fan_out_terms *terms,
                    bool succeeded)
{
    if (!terms->breaker)
        return;
    GHashTable *breakers = agent_part(agent, &breakers_type);
    if (succeeded) {
        g_hash_table_remove(breakers, queue);
        return;
    }
    struct breaker *breaker = g_hash_table_lookup(breakers, queue);
    if (!breaker) {
        breaker = g_new0(struct breaker, 1);
        g_hash_table_insert(breakers, g_strdup(queue), breaker);
    }
    breaker->failures++;
    breaker->last_try = clock_steady();
}
