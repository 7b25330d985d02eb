#include "status/tour.h"

#include "core/clock.h"

constexpr double SLICE_SECONDS = 0.00025;

static void arrive(void *data);

static struct worker *current_worker(const struct tour *tour)
{
    return tour->host->workers->pdata[tour->place];
}

static void finish(void *data)
{
    struct tour *tour = data;
    tour->done(tour);
}

static void move_on(struct tour *tour)
{
    if (tour->cut_short || ++tour->place == tour->host->workers->len)
        loop_post(host_first_worker(tour->host)->loop, finish, tour);
    else
        loop_post(current_worker(tour)->loop, arrive, tour);
}

static void visit_agents(void *data)
{
    struct tour *tour = data;
    struct worker *worker = current_worker(tour);
    tour->cut_short = worker->stopping;
    double end = clock_steady() + SLICE_SECONDS;
    while (worker->bookmark && !tour->cut_short) {
        roster_consider(&tour->roster, &tour->survey, worker->bookmark->data);
        worker->bookmark = worker->bookmark->next;
        if (clock_steady() > end) {
            loop_post(worker->loop, visit_agents, tour);
            return;
        }
    }
    move_on(tour);
}

static void arrive(void *data)
{
    struct tour *tour = data;
    struct worker *worker = current_worker(tour);
    tour->cut_short = worker->stopping;
    if (!tour->cut_short)
        survey_worker(&tour->survey, worker);
    if (tour->cut_short || !survey_wants_work(&tour->survey)) {
        move_on(tour);
        return;
    }
    survey_history(&tour->survey, worker);
    worker->bookmark = worker->agents.head;
    loop_post(worker->loop, visit_agents, tour);
}

void tour_begin(struct tour *tour)
{
    loop_post(current_worker(tour)->loop, arrive, tour);
}
