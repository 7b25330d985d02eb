/* The client that everything on a worker shares for NATS_URL. */
#include "core/error.h"
#include "core/worker.h"
#include "net/nats.h"

struct shared {
    struct nats *nats;
    struct outage outage;
    struct nats_watcher watcher;
    struct log_quota warnings;
};

static void on_overflow(struct nats_watcher *watcher, size_t count)
{
    struct shared *shared = OWNER(watcher, struct shared, watcher);
    log_warn_sparingly(shared->outage.log, &shared->warnings, nullptr,
                       "dropped %zu messages from NATS: a full queue", count);
}

static void *create(void *owner)
{
    const struct worker *worker = owner;
    const struct caucus_config *config = worker->config;
    struct shared *shared = g_new(struct shared, 1);
    *shared =
        (struct shared){.outage = {.log = worker->log, .name = "NATS", .url = config->nats_url},
                        .watcher.overflowed = on_overflow};
    shared->nats = nats_new(worker->loop, config_nats(config), config->ca_file, &shared->outage);
    nats_watch(shared->nats, &shared->watcher);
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
        return nullptr;
    }
    const struct shared *shared = worker_part(worker, &type);
    return shared->nats;
}
