/* A worker's connections for voting, and who listens on them. */
#include "core/text.h"
#include "voting/catch_up.h"
#include "voting/voter.h"

bool station_ready(const struct station *station)
{
    for (int i = 0; i < BUSES; i++)
        if (station->buses[i] && !bus_ready(station->buses[i]))
            return false;
    return true;
}

static void on_message(void *context, const char *channel, const char *data, size_t length)
{
    const struct station *station = context;
    const struct agent *agent = worker_find_agent(station->worker, channel);
    struct voter *voter = agent ? voter_find(agent) : nullptr;
    if (voter && voter->listening)
        inbox_put(voter, data, length);
}

static void on_dropped(void *context, size_t count, const char *reason)
{
    inbox_note_drop(context, count, reason);
}

static void on_readiness(void *context, bool ready)
{
    if (ready)
        station_catch_up(context);
}

void station_catch_up(struct station *station)
{
    GHashTableIter accounts;
    g_hash_table_iter_init(&accounts, station->accounts);
    for (void *account; g_hash_table_iter_next(&accounts, nullptr, &account);)
        catch_up_soon(((struct account *)account)->catch_up);
}

void station_listen(struct voter *voter, bool listening)
{
    if (voter->listening == listening)
        return;
    voter->listening = listening;
    const char *id = voter->agent->id;
    for (int i = 0; i < BUSES; i++) {
        struct bus *bus = voter->station->buses[i];
        if (!bus)
            continue;
        if (!listening)
            bus_unsubscribe(bus, id);
        else if (bus_accepts(bus, id))
            bus_subscribe(bus, id);
        else
            log_write(voter->station->worker->log, CAUCUS_WARN, id,
                      "this id cannot be a %s subject, so nothing will arrive there",
                      bus_name(bus));
    }

    struct account *account = voter->account;
    if (listening) {
        g_hash_table_insert(account->listeners, (char *)id, voter);
        catch_up_soon(account->catch_up);
    } else {
        catch_up_note_heard(account->catch_up, voter);
        g_hash_table_remove(account->listeners, id);
    }
}

struct account *station_account(struct station *station, const char *token)
{
    const struct caucus_config *config = station->worker->config;
    if (!token)
        token = config->voting_token ? config->voting_token : "";
    struct account *account = g_hash_table_lookup(station->accounts, token);
    if (account)
        return account;

    account = g_new(struct account, 1);
    *account = (struct account){
        .station = station, .token = g_strdup(token), .listeners = text_table_new()};
    account->client = (struct client){station->worker->loop, config, station->votes,
                                      station->others, *token ? account->token : nullptr};
    account->polls = polls_new(&account->client, station->worker->log);
    account->catch_up = catch_up_new(account);
    g_hash_table_insert(station->accounts, account->token, account);
    return account;
}

static void free_account(void *value)
{
    struct account *account = value;
    catch_up_free(account->catch_up);
    polls_free(account->polls);
    g_hash_table_destroy(account->listeners);
    g_free(account->token);
    g_free(account);
}

static void *create(void *owner)
{
    struct worker *worker = owner;
    const struct caucus_config *config = worker->config;
    struct station *station = g_new(struct station, 1);
    *station = (struct station){
        .worker = worker,
        .votes = http_client_new(worker->loop, config),
        .others = http_client_new(worker->loop, config),
        .accounts = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, free_account),
    };
    inbox_init(station);

    struct bus_listener listener = {on_message, on_dropped, on_readiness, station};
    struct nats_access nats = config_voting_nats(config);
    if (config->redis_url)
        station->buses[REDIS] =
            bus_redis(worker->loop, worker->log, config, config->redis_url, &listener);
    if (nats.url)
        station->buses[NATS] = bus_nats(worker->loop, worker->log, config, nats, &listener);
    return station;
}

static void destroy(void *part)
{
    struct station *station = part;
    for (int i = 0; i < BUSES; i++)
        bus_free(station->buses[i]);
    inbox_clear(station);
    g_hash_table_destroy(station->accounts);
    http_client_free(station->votes);
    http_client_free(station->others);
    g_free(station);
}

static const struct part_type station_type = {create, destroy};

struct station *station_of(struct worker *worker)
{
    return worker_part(worker, &station_type);
}

struct station *station_find(const struct worker *worker)
{
    return parts_find(&worker->parts, &station_type);
}
