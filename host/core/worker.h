/* worker.h: one loop and the agents that live on it. Workers share nothing but posts. Everything
 * here belongs to the worker's thread, unless it says otherwise. */
#pragma once

#include <pthread.h>

#include "core/config.h"
#include "core/loop.h"
#include "core/parts.h"
#include "core/ticker.h"

struct agent;
struct agent_spec;
struct survey;

/* Something other than an agent, such as a server, that the worker waits for when it stops. */
struct resident {
    /* Call worker_leave, now or once done. */
    void (*stop)(struct resident *resident);
    /* Optional: gives metrics, connections and work to the status server. See survey.h. */
    void (*describe)(struct resident *resident, struct survey *survey);
    GList link;
};

struct worker {
    struct caucus_host *host;
    const struct caucus_config *config;
    struct log *log;
    struct loop *loop;
    struct parts parts;
    GQueue agents;
    bool stopping;
    struct script *volatile running; /* the script now on the CPU; the bindings set it */
    struct {
        uint64_t starting, outdated; /* agents now: not yet started, and with a rejection */
        uint64_t reloads, rejections;
    } counts;
    GList *bookmark; /* for one walk over `agents` at a time; it moves past an agent that goes */

    /* Private. */
    GHashTable *by_id;      /* the agents that are not bare */
    GHashTable *successors; /* specs that wait for a stopping agent's id */
    GHashTable *unstarted;  /* specs that failed to start, and wait for `retry` */
    struct timer retry;
    unsigned retries;
    GQueue residents;
    struct job review;
    struct ticker ticker;
    pthread_mutex_t gate; /* guards the next two; held by a thread that stands in for the loop's */
    bool looping;
    pthread_t thread;
};

struct worker *worker_new(struct caucus_host *host, struct caucus_error *error);
/* Returns once worker_stop has run and everything has finished. */
void worker_run(struct worker *worker);
void worker_stop(struct worker *worker);
/* After worker_run, or in its place: frees the agents and parts, and later the worker. */
void worker_clear(struct worker *worker);
void worker_free(struct worker *worker);

/* From any thread but another worker's: runs `function` as the worker, and waits for it. This is
 * also the way to load a script before the loop runs. */
void worker_call(struct worker *worker, void (*function)(void *data), void *data);

static inline void *worker_part(struct worker *worker, const struct part_type *type)
{
    return parts_get(&worker->parts, type, worker);
}

/* nullptr if there is none. */
struct agent *worker_find_agent(const struct worker *worker, const char *id);
/* Creates and starts an agent. */
bool worker_add_agent(struct worker *worker, const struct agent_spec *spec,
                      struct caucus_error *error);
/* Makes the agent of that id match `spec`, adding or restarting it if need be. A failure to start
 * is logged, and tried again. */
void worker_ensure_agent(struct worker *worker, const struct agent_spec *spec);
/* False if there is no such agent. */
bool worker_remove_agent(struct worker *worker, const char *id);

void worker_join(struct worker *worker, struct resident *resident);
void worker_leave(struct worker *worker, struct resident *resident);

/* For agent.c. */
void worker_adopt(struct worker *worker, struct agent *agent);
void worker_release(struct worker *worker, struct agent *agent);
