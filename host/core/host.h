/* host.h: what the workers of one host share. All of it is fixed once the host runs, or has a lock
 * of its own. */
#pragma once

#include <stdatomic.h>

#include "core/program.h"
#include "core/worker.h"

struct caucus_host {
    struct caucus_config *config;
    struct caucus_callbacks callbacks;
    struct log *log;
    const char **handlers; /* every name that a script may define; ends in nullptr */
    struct programs *programs;
    struct secrets *secrets;
    struct state *state;
    GPtrArray *extensions; /* of struct extension */
    bool launched;         /* by caucus_run or caucus_start */
    GPtrArray *workers;    /* the first runs on the thread of caucus_run, and watches the files */

    /* Private. */
    GPtrArray *fleets;
    struct bulk_job review; /* on the first worker, from a change of files until agents are told */
    struct parts parts;
    pthread_mutex_t parts_lock;
    atomic_bool stop_wanted, reload_wanted;
    enum caucus_state announced;
    uv_async_t *doorbell; /* the one thing that a signal handler may touch */
    pthread_t background;
    bool in_background;
};

/* Before it runs: adds the workers that so many agents call for, unless it has an agent already. */
bool host_make_room(struct caucus_host *host, unsigned agents, struct caucus_error *error);
/* From any thread. */
void host_post_to_each_worker(struct caucus_host *host, void (*function)(void *worker));

/* From any thread. The part outlives the workers, and must not get another while being created. */
void *host_part(struct caucus_host *host, const struct part_type *type);

static inline struct worker *host_first_worker(const struct caucus_host *host)
{
    return host->workers->pdata[0];
}

/* Where the agent `id` lives, or would. */
static inline struct worker *host_worker_for(const struct caucus_host *host, const char *id)
{
    return host->workers->pdata[g_str_hash(id) % host->workers->len];
}
