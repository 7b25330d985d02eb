#include "voting/records.h"

#include "core/text.h"

static bool find_voter(struct database *database, struct voter *voter, int64_t agent,
                       const char *service)
{
    sqlite3_stmt *row = database_query(
        database,
        "SELECT number, first_run, heard_until FROM voters WHERE agent = ? AND service = ?", "it",
        agent, service);
    if (!database_row(database, row))
        return false;
    voter->number = sqlite3_column_int64(row, 0);
    voter->first_run = sqlite3_column_double(row, 1);
    voter->heard_until = sqlite3_column_double(row, 2);
    sqlite3_reset(row);
    return true;
}

void records_enrol(struct database *database, struct voter *voter, int64_t agent,
                   const char *service)
{
    if (!find_voter(database, voter, agent, service) &&
        database_run(database, "INSERT INTO voters VALUES (NULL, ?1, ?2, ?3, ?3)", "itd", agent,
                     service, clock_wall()))
        find_voter(database, voter, agent, service);
}

void records_write_voter(struct database *database, const struct voter *voter)
{
    database_run(database, "UPDATE voters SET heard_until = ? WHERE number = ?", "di",
                 voter->heard_until, voter->number);
}

static const char *text_column(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

static struct message *restore_invitation(struct voter *voter, sqlite3_stmt *row, int column)
{
    const char *bytes = text_column(row, column);
    if (!bytes)
        return nullptr;
    struct message *message = message_receive(&voter->station->messages, bytes,
                                              (size_t)sqlite3_column_bytes(row, column));
    struct notice notice;
    bool sound = message_notice(message, &notice, nullptr) && notice.kind == NOTICE_INVITATION;
    struct message *kept = sound ? message_hold(message) : nullptr;
    message_end_reading(message);
    return kept;
}

static void restore_row(struct voter *voter, sqlite3_stmt *row)
{
    enum { TASK, PHASE, SINCE, ATTEMPTS, VOTE_ID, BALLOT, INVITATION };
    if (!text_is_id(text_column(row, TASK)))
        return;
    struct election *election = election_new(voter, text_column(row, TASK));
    election->recorded = true;
    election->since = sqlite3_column_double(row, SINCE);
    election->attempts = (unsigned)sqlite3_column_int(row, ATTEMPTS);
    election->invitation = restore_invitation(voter, row, INVITATION);
    if (text_column(row, VOTE_ID) && text_column(row, BALLOT)) {
        g_strlcpy(election->vote_id.text, text_column(row, VOTE_ID), sizeof election->vote_id.text);
        election->maybe_sent = true;
        election->ballot = g_strdup(text_column(row, BALLOT));
    }

    /* A row that someone has spoilt still gets its result, and can be invited again. */
    enum phase phase;
    bool whole = phase_from_name(text_column(row, PHASE), &phase) &&
                 (phase == PHASE_INVITED) == (election->invitation != nullptr) &&
                 (phase == PHASE_CHOSEN) == (election->ballot != nullptr);
    election->phase = whole ? phase_after_restart(phase) : PHASE_WATCHING;
    if (!whole) {
        g_clear_pointer(&election->invitation, message_release);
        g_clear_pointer(&election->ballot, g_free);
    }
}

bool records_have_ballot(struct database *database, int64_t agent)
{
    return database_number(database,
                           database_query(database,
                                          "SELECT 1 FROM voters JOIN elections ON voter = number "
                                          "WHERE agent = ? AND ballot IS NOT NULL",
                                          "i", agent));
}

void records_warn_of_other_services(struct database *database, const struct voter *voter)
{
    sqlite3_stmt *row = database_query(
        database,
        "SELECT others.service, count(*) FROM voters AS own JOIN voters AS others USING (agent) "
        "JOIN elections ON voter = others.number WHERE own.number = ?1 AND others.number != ?1 "
        "GROUP BY others.number",
        "i", voter->number);
    while (database_row(database, row))
        log_write(voter->agent->worker->log, CAUCUS_WARN, voter->agent->id,
                  "%d unfinished elections are kept for a run with VOTING_QUERY_URL=%s",
                  sqlite3_column_int(row, 1), text_column(row, 0));
}

void records_restore(struct database *database, struct voter *voter)
{
    sqlite3_stmt *row = database_query(database,
                                       "SELECT task, phase, since, attempts, vote_id, ballot, "
                                       "invitation FROM elections WHERE voter = ?",
                                       "i", voter->number);
    while (database_row(database, row))
        restore_row(voter, row);
}

void records_write_election(struct database *database, struct election *election)
{
    int64_t voter = election->voter->number;
    const char *task = election->task_id;
    if (election->phase == PHASE_DONE) {
        database_run(database, "DELETE FROM elections WHERE voter = ? AND task = ?", "it", voter,
                     task);
        if (!election->dismissed)
            database_run(database, "REPLACE INTO finished VALUES (?, ?, ?)", "iti", voter, task,
                         (int64_t)clock_wall());
        return;
    }
    const struct message *invitation = election->invitation;
    election->recorded = true;
    database_run(database, "REPLACE INTO elections VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "ittdittb",
                 voter, task, phase_name(election->phase), election->since,
                 (int64_t)election->attempts, election->ballot ? election->vote_id.text : nullptr,
                 election->ballot, invitation ? invitation->bytes : nullptr,
                 invitation ? invitation->length : 0);
}

bool records_finished(struct database *database, const struct voter *voter, const char *task_id)
{
    return database_number(
        database, database_query(database, "SELECT 1 FROM finished WHERE voter = ? AND task = ?",
                                 "it", voter->number, task_id));
}
