#include "voting/catch_up.h"

#include "core/backoff.h"
#include "core/clock.h"
#include "voting/lookup.h"

/* Agents that start together share one lookup. */
constexpr double GATHER_SECONDS = 0.02;
constexpr double SECOND_LOOK_SECONDS = 2;
/* Between these notes, a crash only makes the next lookup reach further back. */
enum { NOTE_SECONDS = 10 * MINUTE };

constexpr struct backoff AFTER_REFUSAL = {30, 10 * MINUTE};

struct catch_up {
    struct account *account;
    struct lookup *lookup;
    unsigned looks_owed; /* the present one included */
    unsigned failures;
    struct timer timer;
};

static struct worker *worker_of(const struct catch_up *catch_up)
{
    return catch_up->account->station->worker;
}

void catch_up_note_heard(struct catch_up *catch_up, struct voter *voter)
{
    struct station *station = catch_up->account->station;
    if (catch_up->looks_owed > 0 || !station_ready(station) || station->dropped ||
        !voter->elections)
        return;
    voter->heard_until = clock_wall();
    journal_save(station->journal, &voter->record);
}

static void note_all_heard(struct catch_up *catch_up)
{
    GHashTableIter voters;
    g_hash_table_iter_init(&voters, catch_up->account->listeners);
    for (void *voter; g_hash_table_iter_next(&voters, nullptr, &voter);)
        catch_up_note_heard(catch_up, voter);
    timer_start(worker_of(catch_up)->loop, &catch_up->timer, NOTE_SECONDS);
}

static void on_failure(struct catch_up *catch_up, const struct caucus_error *error, bool outage)
{
    struct station *station = catch_up->account->station;
    if (!outage && !station->lookup_refused)
        log_write(station->worker->log, CAUCUS_WARN, nullptr,
                  "cannot look up missed invitations, so this process will see only those that "
                  "arrive while it is connected: %s",
                  error->message);
    station->lookup_refused |= !outage;
    timer_start(station->worker->loop, &catch_up->timer,
                backoff_delay(outage ? BACKOFF_NETWORK : AFTER_REFUSAL, ++catch_up->failures));
}

static void on_looked(void *context, const struct caucus_error *error, bool outage)
{
    struct catch_up *catch_up = context;
    catch_up->lookup = nullptr;
    if (error) {
        on_failure(catch_up, error, outage);
        return;
    }
    catch_up->failures = 0;
    if (--catch_up->looks_owed == 0)
        note_all_heard(catch_up);
    else
        timer_start(worker_of(catch_up)->loop, &catch_up->timer,
                    catch_up->looks_owed > 1 ? GATHER_SECONDS : SECOND_LOOK_SECONDS);
}

static void on_time(struct timer *timer)
{
    struct catch_up *catch_up = OWNER(timer, struct catch_up, timer);
    if (g_hash_table_size(catch_up->account->listeners) == 0)
        catch_up->looks_owed = 0;
    else if (catch_up->looks_owed == 0)
        note_all_heard(catch_up);
    else
        catch_up->lookup = lookup_start(catch_up->account, on_looked, catch_up);
}

void catch_up_soon(struct catch_up *catch_up)
{
    struct worker *worker = worker_of(catch_up);
    if (worker->config->local_bus)
        return;
    catch_up->looks_owed = catch_up->lookup ? 3 : 2;
    bool sooner = !timer_active(&catch_up->timer) ||
                  catch_up->timer.due > loop_steady(worker->loop) + GATHER_SECONDS;
    if (!catch_up->lookup && sooner)
        timer_start(worker->loop, &catch_up->timer, GATHER_SECONDS);
}

struct catch_up *catch_up_new(struct account *account)
{
    struct catch_up *catch_up = g_new(struct catch_up, 1);
    *catch_up = (struct catch_up){.account = account, .timer.fire = on_time};
    return catch_up;
}

void catch_up_free(struct catch_up *catch_up)
{
    lookup_cancel(catch_up->lookup);
    timer_stop(worker_of(catch_up)->loop, &catch_up->timer);
    g_free(catch_up);
}
