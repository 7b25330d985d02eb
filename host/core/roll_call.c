#include "core/roll_call.h"

/* A worker's place in the roll call. */
struct roll {
    struct worker *worker;
    struct job answer;

    /* On the first worker only. */
    unsigned absent;
    void (*done)(struct caucus_host *host);
};

static const struct part_type roll_type;

static void count_answer(void *data)
{
    struct worker *first = data;
    if (first->stopping)
        return;
    struct roll *roll = worker_part(first, &roll_type);
    if (--roll->absent == 0)
        roll->done(first->host);
}

static void send_answer(const struct worker *worker)
{
    struct worker *first = host_first_worker(worker->host);
    loop_post(first->loop, count_answer, first);
}

static void answer(struct job *job)
{
    const struct worker *worker = OWNER(job, struct roll, answer)->worker;
    if (loop_has_bulk(worker->loop))
        job_queue(worker->loop, job);
    else
        send_answer(worker);
}

static void call_worker(void *data)
{
    struct worker *worker = data;
    if (worker->stopping)
        return;
    struct roll *roll = worker_part(worker, &roll_type);
    if (list_linked(&roll->answer.link)) { /* the later call speaks for both */
        job_cancel(worker->loop, &roll->answer);
        send_answer(worker);
    }
    job_queue(worker->loop, &roll->answer);
}

void roll_call(struct caucus_host *host, void (*done)(struct caucus_host *host))
{
    if (host_first_worker(host)->stopping)
        return;
    struct roll *roll = worker_part(host_first_worker(host), &roll_type);
    roll->absent += host->workers->len;
    roll->done = done;
    host_post_to_each_worker(host, call_worker);
}

static void *create(void *worker)
{
    struct roll *roll = g_new(struct roll, 1);
    *roll = (struct roll){worker, .answer.run = answer};
    return roll;
}

static void destroy(void *part)
{
    struct roll *roll = part;
    job_cancel(roll->worker->loop, &roll->answer);
    g_free(roll);
}

static const struct part_type roll_type = {create, destroy};
