#include "core/worker.h"

#include "core/agent.h"
#include "core/backoff.h"
#include "core/error.h"
#include "core/host.h"
#include "core/text.h"

/* Agents */

struct agent *worker_find_agent(const struct worker *worker, const char *id)
{
    return g_hash_table_lookup(worker->by_id, id);
}

bool worker_add_agent(struct worker *worker, const struct agent_spec *spec,
                      struct caucus_error *error)
{
    if (worker->stopping)
        return fail(error, CAUCUS_CANCELLED, "the host is stopping");
    if (worker_find_agent(worker, spec->id))
        return fail(error, CAUCUS_DUPLICATE, "there is already an agent called %s", spec->id);
    struct agent *agent = agent_new(worker, spec, error);
    if (agent)
        agent_start(agent);
    return agent != nullptr;
}

/* Another process may be slow to let go of the id. */
static void add_now_or_later(struct worker *worker, const struct agent_spec *spec)
{
    struct caucus_error why;
    if (worker->stopping || worker_add_agent(worker, spec, &why))
        return;
    log_write(worker->log, CAUCUS_ERROR, spec->id, "not started yet: %s", why.message);
    agent_specs_put(worker->unstarted, spec);
    if (!timer_active(&worker->retry))
        timer_start(worker->loop, &worker->retry,
                    backoff_delay(BACKOFF_HANDLER, ++worker->retries));
}

static void retry_unstarted(struct timer *timer)
{
    struct worker *worker = OWNER(timer, struct worker, retry);
    g_autoptr(GHashTable) specs = worker->unstarted;
    worker->unstarted = agent_specs_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, specs);
    for (void *spec; g_hash_table_iter_next(&each, nullptr, &spec);)
        add_now_or_later(worker, spec);
    if (!timer_active(timer))
        worker->retries = 0;
}

void worker_ensure_agent(struct worker *worker, const struct agent_spec *spec)
{
    g_hash_table_remove(worker->unstarted, spec->id);
    struct agent *agent = worker_find_agent(worker, spec->id);
    if (!agent) {
        add_now_or_later(worker, spec);
    } else if (agent_stopping(agent) || g_strcmp0(agent->token, spec->token) != 0) {
        agent_specs_put(worker->successors, spec);
        agent_stop(agent);
    } else {
        agent_configure(agent, spec->program, spec->settings);
    }
}

bool worker_remove_agent(struct worker *worker, const char *id)
{
    g_hash_table_remove(worker->successors, id);
    g_hash_table_remove(worker->unstarted, id);
    struct agent *agent = worker_find_agent(worker, id);
    if (agent)
        agent_stop(agent);
    return agent != nullptr;
}

void worker_adopt(struct worker *worker, struct agent *agent)
{
    list_append(&worker->agents, &agent->link, agent);
    if (!agent->bare)
        g_hash_table_insert(worker->by_id, agent->id, agent);
}

void worker_release(struct worker *worker, struct agent *agent)
{
    if (worker->bookmark == &agent->link)
        worker->bookmark = agent->link.next;
    list_remove(&worker->agents, &agent->link);
    if (!agent->bare)
        g_hash_table_remove(worker->by_id, agent->id);
    job_queue(worker->loop, &worker->review);
}

static gboolean succeed_if_vacant(void *id, void *spec, void *worker)
{
    if (worker_find_agent(worker, id))
        return FALSE;
    worker_ensure_agent(worker, spec);
    return TRUE;
}

/* Stopping */

void worker_join(struct worker *worker, struct resident *resident)
{
    list_append(&worker->residents, &resident->link, resident);
}

void worker_leave(struct worker *worker, struct resident *resident)
{
    list_remove(&worker->residents, &resident->link);
    job_queue(worker->loop, &worker->review);
}

/* Bare agents stop last, since residents call them. */
static void stop_agents(struct worker *worker)
{
    LIST_EACH(link, &worker->agents) {
        struct agent *agent = link->data;
        if (!agent->bare || worker->residents.length == 0)
            agent_stop(agent);
    }
}

static void review(struct job *job)
{
    struct worker *worker = OWNER(job, struct worker, review);
    g_hash_table_foreach_remove(worker->successors, succeed_if_vacant, worker);
    if (!worker->stopping || worker->residents.length > 0)
        return;
    stop_agents(worker);
    if (worker->agents.length == 0)
        loop_quit(worker->loop);
}

void worker_stop(struct worker *worker)
{
    if (worker->stopping)
        return;
    worker->stopping = true;
    stop_agents(worker);
    LIST_EACH(link, &worker->residents) {
        struct resident *resident = link->data;
        resident->stop(resident);
    }
    job_queue(worker->loop, &worker->review);
}

/* The thread */

static void on_tick(struct ticker *ticker, int ticks)
{
    struct script *script = OWNER(ticker, struct worker, ticker)->running;
    if (script)
        script_tick(script, ticks);
}

void worker_run(struct worker *worker)
{
    pthread_mutex_lock(&worker->gate);
    worker->looping = true;
    worker->thread = pthread_self();
    pthread_mutex_unlock(&worker->gate);

    ticker_start(&worker->ticker);
    loop_run(worker->loop);

    pthread_mutex_lock(&worker->gate);
    worker->looping = false;
    loop_run_posts(worker->loop); /* a worker_call may be waiting */
    ticker_stop(&worker->ticker);
    pthread_mutex_unlock(&worker->gate);
}

struct errand {
    void (*function)(void *data);
    void *data;
    uv_sem_t done;
};

static void run_errand(void *data)
{
    struct errand *errand = data;
    errand->function(errand->data);
    uv_sem_post(&errand->done);
}

void worker_call(struct worker *worker, void (*function)(void *data), void *data)
{
    pthread_mutex_lock(&worker->gate);
    if (!worker->looping) {
        ticker_start(&worker->ticker);
        function(data);
        ticker_stop(&worker->ticker);
        pthread_mutex_unlock(&worker->gate);
    } else if (pthread_equal(worker->thread, pthread_self())) {
        pthread_mutex_unlock(&worker->gate);
        function(data);
    } else {
        struct errand errand = {.function = function, .data = data};
        uv_sem_init(&errand.done, 0);
        loop_post(worker->loop, run_errand, &errand);
        pthread_mutex_unlock(&worker->gate);
        uv_sem_wait(&errand.done);
        uv_sem_destroy(&errand.done);
    }
}

struct worker *worker_new(struct caucus_host *host, struct caucus_error *error)
{
    struct loop *loop = loop_new(error);
    if (!loop)
        return nullptr;
    struct worker *worker = g_new(struct worker, 1);
    *worker = (struct worker){
        .host = host,
        .config = host->config,
        .log = host->log,
        .loop = loop,
        .by_id = text_table_new(),
        .successors = agent_specs_new(),
        .unstarted = agent_specs_new(),
        .retry.fire = retry_unstarted,
        .review.run = review,
        .ticker.tick = on_tick,
    };
    pthread_mutex_init(&worker->gate, nullptr);
    return worker;
}

void worker_clear(struct worker *worker)
{
    worker->stopping = true;
    loop_run_posts(worker->loop);
    loop_finish_bulk(worker->loop);
    g_hash_table_remove_all(worker->successors);
    g_hash_table_remove_all(worker->unstarted);
    timer_stop(worker->loop, &worker->retry);
    while (worker->agents.head)
        agent_free(worker->agents.head->data);
    parts_clear(&worker->parts);
}

void worker_free(struct worker *worker)
{
    job_cancel(worker->loop, &worker->review);
    loop_free(worker->loop);
    g_hash_table_destroy(worker->successors);
    g_hash_table_destroy(worker->unstarted);
    g_hash_table_destroy(worker->by_id);
    pthread_mutex_destroy(&worker->gate);
    g_free(worker);
}
