/* Between the buses and the elections. A bus only drops messages off here, so that its socket is
 * never left waiting on a script; a job then reads them, a voter at a time. */
#include <string.h>

#include "core/bounds.h"
#include "core/clock.h"
#include "voting/election.h"

constexpr double READING_SECONDS = 0.001;
constexpr double DROP_REPORT_SECONDS = 1;
constexpr double PAUSE_SECONDS = 1;

/* Drops */

static void log_drops(struct station *station)
{
    if (station->dropped > 0)
        log_write(station->worker->log, CAUCUS_WARN, nullptr, "dropped %zu messages: %s",
                  station->dropped, station->drop_reason);
    station->dropped = 0;
    g_clear_pointer(&station->drop_reason, g_free);
}

static void report_drops(struct timer *timer)
{
    struct station *station = OWNER(timer, struct station, report_drops);
    log_drops(station);
    station_catch_up(station);
}

void inbox_note_drop(struct station *station, size_t count, const char *reason)
{
    station->dropped += count;
    station->counts.drops += count;
    if (!station->drop_reason) {
        station->drop_reason = g_strdup(reason);
        timer_start(station->worker->loop, &station->report_drops, DROP_REPORT_SECONDS);
    } else if (!strstr(station->drop_reason, reason)) {
        g_autofree char *earlier = station->drop_reason;
        station->drop_reason = g_strconcat(earlier, "; ", reason, nullptr);
    }
}

/* Reading */

/* False if the journal cannot say whether the task is a finished one. */
static bool handle(struct voter *voter, struct message *message)
{
    struct station *station = voter->station;
    struct caucus_error why;
    struct notice notice;
    if (!message_notice(message, &notice, &why)) {
        log_warn_sparingly(station->worker->log, &station->junk, voter->agent->id,
                           "ignored a message of %zu bytes: %s", message->length, why.message);
        return true;
    }
    if (notice.kind == NOTICE_OTHER)
        return true;

    struct election *election;
    if (voter_election(voter, notice.task_id, &election, &why)) {
        if (election && notice.kind == NOTICE_INVITATION)
            election_invite(election, message);
        else if (election)
            election_hint(election);
    } else if (why.code == CAUCUS_OVERLOADED) {
        inbox_note_drop(station, 1, why.message);
    } else {
        log_warn_sparingly(station->worker->log, &station->delays, nullptr,
                           "cannot read the journal, so work waits: %s", why.message);
        return false;
    }
    return true;
}

static void read_mail(struct job *job)
{
    struct station *station = OWNER(job, struct station, read_mail);
    double end = clock_steady() + READING_SECONDS;
    for (struct voter *voter; (voter = list_shift(&station->mail));) {
        bool handled = handle(voter, g_queue_peek_head(&voter->inbox));
        if (handled)
            message_end_reading(g_queue_pop_head(&voter->inbox));
        if (voter->inbox.length > 0)
            list_append(&station->mail, &voter->mail_link, voter);
        if (!handled) {
            timer_start(station->worker->loop, &station->mail_pause, PAUSE_SECONDS);
            return;
        }
        if (station->mail.length > 0 && clock_steady() > end) {
            job_queue(station->worker->loop, job);
            return;
        }
    }
}

static void resume_reading(struct timer *timer)
{
    read_mail(&OWNER(timer, struct station, mail_pause)->read_mail);
}

void inbox_put(struct voter *voter, const char *bytes, size_t length)
{
    struct station *station = voter->station;
    if (message_pool_full(&station->messages))
        message_pool_clear(&station->messages);
    if (message_pool_full(&station->messages)) {
        inbox_note_drop(station, 1, "the backlog is full (--max-backlog)");
        return;
    }
    g_queue_push_tail(&voter->inbox, message_receive(&station->messages, bytes, length));
    list_append(&station->mail, &voter->mail_link, voter);
    job_queue(station->worker->loop, &station->read_mail);
}

void inbox_drain(struct voter *voter)
{
    list_remove(&voter->station->mail, &voter->mail_link);
    for (struct message *message; (message = g_queue_pop_head(&voter->inbox));) {
        if (!handle(voter, message))
            inbox_note_drop(voter->station, 1, "the journal could not be read");
        message_end_reading(message);
    }
}

void inbox_init(struct station *station)
{
    station->messages.limit = (size_t)station->worker->config->max_backlog * MEBIBYTE;
    station->read_mail.run = read_mail;
    station->mail_pause.fire = resume_reading;
    station->report_drops.fire = report_drops;
}

void inbox_clear(struct station *station)
{
    struct loop *loop = station->worker->loop;
    log_drops(station);
    job_cancel(loop, &station->read_mail);
    timer_stop(loop, &station->mail_pause);
    timer_stop(loop, &station->report_drops);
    message_pool_clear(&station->messages);
}
