/* An agent as a voter, and voting as a capability of the host. */
#include "core/capability.h"
#include "core/error.h"
#include "core/store.h"
#include "core/text.h"
#include "voting/records.h"
#include "voting/voting.h"

static void write_record(struct journal_entry *entry, struct database *database)
{
    records_write_voter(database, OWNER(entry, struct voter, record));
}

static void *create(void *owner)
{
    struct agent *agent = owner;
    struct station *station = station_of(agent->worker);
    struct voter *voter = g_new(struct voter, 1);
    *voter = (struct voter){.agent = agent,
                            .station = station,
                            .account = station_account(station, agent->token),
                            .record.write = write_record,
                            .call_next.run = call_next_in_line};
    return voter;
}

static void each_election(struct voter *voter, void (*visit)(struct election *election))
{
    g_autoptr(GList) elections = g_hash_table_get_values(voter->elections);
    for (GList *each = elections; each; each = each->next)
        visit(each->data);
}

static void destroy(void *part)
{
    struct voter *voter = part;
    station_listen(voter, false);
    inbox_drain(voter);
    if (voter->elections) {
        each_election(voter, election_free);
        g_hash_table_destroy(voter->elections);
        journal_withdraw(voter->station->journal, &voter->record);
    }
    job_cancel(voter->station->worker->loop, &voter->call_next);
    g_free(voter);
}

static const struct part_type voter_type = {create, destroy};

struct voter *voter_of(struct agent *agent)
{
    return agent_part(agent, &voter_type);
}

struct voter *voter_find(const struct agent *agent)
{
    return parts_find(&agent->parts, &voter_type);
}

/* Through the line, so that a long backlog takes turns with the rest of the loop. */
static void queue_up(struct election *election)
{
    if (phase_step(election->phase) == STEP_CHOOSE)
        election_queue(election, &election->voter->in_line);
    else
        election_retry(election);
}

/* Finds the voter in the journal, and takes up the elections that it has there. */
static bool enrol(struct voter *voter, struct caucus_error *error)
{
    if (voter->elections)
        return true;
    struct station *station = voter->station;
    const struct url *service = config_service_url(station->worker->config, SERVICE_QUERY, error);
    int64_t agent = service ? store_agent_number(voter->agent, error) : 0;
    if (!agent)
        return false;
    station->journal = journal_of(station->worker, error);
    struct database *database = journal_database(station->journal);
    records_enrol(database, voter, agent, service->text);
    if (database_failed(database, error))
        return false;

    voter->elections = text_table_new();
    records_warn_of_other_services(database, voter);
    records_restore(database, voter);
    if (database_failed(database, error)) {
        each_election(voter, election_free);
        g_clear_pointer(&voter->elections, g_hash_table_destroy);
        return false;
    }
    pruning_start(station->worker);
    if (g_hash_table_size(voter->elections) > 0)
        log_write(station->worker->log, CAUCUS_INFO, voter->agent->id,
                  "taking up %u unfinished elections from the journal",
                  g_hash_table_size(voter->elections));
    each_election(voter, queue_up);
    job_queue(station->worker->loop, &voter->call_next);
    return true;
}

bool voter_election(struct voter *voter, const char *task_id, struct election **election,
                    struct caucus_error *error)
{
    if (!enrol(voter, error))
        return false;
    *election = g_hash_table_lookup(voter->elections, task_id);
    if (*election)
        return true;
    struct database *database = journal_database(voter->station->journal);
    bool finished = records_finished(database, voter, task_id);
    if (database_failed(database, error))
        return error && fail(error, CAUCUS_STORAGE, "%s", error->message);
    if (finished)
        return true;
    if (g_hash_table_size(voter->elections) >= voter->station->worker->config->max_pending)
        return fail(error, CAUCUS_OVERLOADED, "too many unfinished elections (--max-pending)");
    *election = election_new(voter, task_id);
    return true;
}

/* The capability */

static bool has_bus(const struct caucus_config *config)
{
    return config->redis_url || config_voting_nats(config).url || config->local_bus;
}

static void need(GString *missing, bool present, const char *setting)
{
    if (!present)
        g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", setting);
}

static bool admit(struct agent *agent, const struct script *script, struct caucus_error *error)
{
    const struct caucus_config *config = agent->worker->config;
    bool votes = script_has(script, "choose");
    if (!votes && !script_has(script, "on_result"))
        return true;
    g_autoptr(GString) missing = g_string_new(nullptr);
    need(missing, !votes || config_service_url(config, SERVICE_INTAKE, nullptr),
         "VOTING_INTAKE_URL");
    need(missing, config_service_url(config, SERVICE_QUERY, nullptr), "VOTING_QUERY_URL");
    if (missing->len > 0)
        g_string_append(missing, " (or just VOTING_URL)");
    need(missing, !votes || has_bus(config), "VOTING_REDIS_URL (or VOTING_NATS_URL or NATS_URL)");
    const char *name = program_name(agent->program);
    if (missing->len > 0)
        return fail(error, CAUCUS_INVALID,
                    "%s has %s, so it needs %s. To try it with no servers, run: caucus elect %s",
                    name, votes ? "choose" : "on_result", missing->str, name);
    bool nats_only = votes && !config->redis_url && !config->local_bus;
    if (nats_only && !bus_accepts(station_of(agent->worker)->buses[NATS], agent->id))
        return fail(error, CAUCUS_INVALID,
                    "the id '%s' cannot be a NATS subject, so no invitation could reach it",
                    agent->id);
    return true;
}

/* A script with none of our handlers can still have left one, by voting.submit_vote. */
static bool owes_ballot(struct agent *agent)
{
    int64_t number = store_agent_number(agent, nullptr);
    if (!number)
        return false;
    struct database *database = journal_database(journal_of(agent->worker, nullptr));
    bool found = records_have_ballot(database, number);
    return database_failed(database, nullptr) || found; /* enrolling reports a failure */
}

static void start(struct agent *agent)
{
    bool listens = script_has(agent->script, "choose") || script_has(agent->script, "on_result");
    if (!config_service_url(agent->worker->config, SERVICE_QUERY, nullptr) ||
        !(listens || script_has(agent->script, "on_vote") || owes_ballot(agent)))
        return;
    struct voter *voter = voter_of(agent);
    struct caucus_error why;
    if (!enrol(voter, &why)) /* the first message tries again */
        log_write(agent->worker->log, CAUCUS_ERROR, agent->id,
                  "cannot use the journal, so work waits: %s", why.message);
    if (listens)
        station_listen(voter, true);
    while (voter->stalled.head)
        queue_up(voter->stalled.head->data);
    job_queue(agent->worker->loop, &voter->call_next);
}

static void stop(struct agent *agent)
{
    struct voter *voter = voter_find(agent);
    if (!voter)
        return;
    station_listen(voter, false);
    inbox_drain(voter);
}

static gboolean is_being_saved(void *, void *election, void *)
{
    return journal_pending(&((struct election *)election)->record);
}

/* A ballot that waits for the journal is about to be a request. */
static bool busy(struct agent *agent)
{
    const struct voter *voter = voter_find(agent);
    return voter && voter->elections &&
           (voter->sending > 0 || (journal_flushing(voter->station->journal) &&
                                   g_hash_table_find(voter->elections, is_being_saved, nullptr)));
}

const struct capability voting_capability = {
    .handlers = (const char *const[]){"choose", "on_vote", "on_result", nullptr},
    .admit = admit,
    .start = start,
    .stop = stop,
    .busy = busy,
    .describe = describe_station,
    .describe_agent = describe_voter,
};
