/* The client that everything on a worker shares for NATS_URL. */
#include "core/error.h"
#include "core/worker.h"
#include "net/nats.h"

struct shared {
    struct nats *nats;
    struct outage outage;
};

static void *create(void *owner)
{
    const struct worker *worker = owner;
    const struct caucus_config *config = worker->config;
    struct shared *shared = g_new(struct shared, 1);
    *shared =
        (struct shared){.outage = {.log = worker->log, .name = "NATS", .url = config->nats_url}};
    shared->nats = nats_new(worker->loop, config_nats(config), config->ca_file, &shared->outage);
    return shared;
}

static void destroy(void *part)
{
    struct shared *shared = part;
    nats_free(shared->nats);
    g_free(shared);
}

static const struct part_type type = {create, destroy};

void nats_shared_describe(const struct worker *worker, struct survey *survey, bool essential)
{
    const struct shared *shared = parts_find(&worker->parts, &type);
    if (shared)
        outage_describe(&shared->outage, survey, nats_is_ready(shared->nats), essential);
}

struct nats *nats_shared(struct worker *worker, struct caucus_error *error)
{
    if (!worker->config->nats_url) {
        fail(error, CAUCUS_INVALID, "NATS_URL is not set, or this command does not use it");
        return NULL;
    }
    const struct shared *shared = worker_part(worker, &type);
    return shared->nats;
}
