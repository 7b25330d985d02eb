#include "core/store.h"

#include <string.h>

#include "core/host.h"
#include "core/journal.h"
#include "core/json.h"
#include "core/state.h"
#include "core/text.h"

struct store {
    struct agent *agent;
    struct journal *journal;
    int64_t number;
    bool claimed;
    GQueue writes;
    GHashTable *newest; /* of those writes, by key; nullptr until the first */
};

struct store_write {
    struct store *store;
    char *key, *json;
    void (*saved)(void *context);
    void *context;
    struct journal_entry entry;
    GList link;
};

static void free_write(struct store_write *write)
{
    struct store *store = write->store;
    if (g_hash_table_lookup(store->newest, write->key) == write)
        g_hash_table_remove(store->newest, write->key);
    list_remove(&store->writes, &write->link);
    g_free(write->json);
    g_free(write->key);
    g_free(write);
}

static void *create(void *agent)
{
    struct store *store = g_new0(struct store, 1);
    store->agent = agent;
    return store;
}

static void destroy(void *part)
{
    struct store *store = part;
    for (struct store_write *write; (write = list_shift(&store->writes));) {
        journal_withdraw(store->journal, &write->entry);
        free_write(write);
    }
    if (store->newest)
        g_hash_table_destroy(store->newest);
    if (store->claimed)
        state_release(store->agent->worker->host->state, store->number);
    g_free(store);
}

static int64_t find_number(struct database *database, const char *id)
{
    return database_number(
        database, database_query(database, "SELECT number FROM agents WHERE id = ?", "t", id));
}

/* Reads first, so that a known agent can start on a full disk. */
static int64_t enrol(struct database *database, const char *id)
{
    int64_t number = find_number(database, id);
    if (number == 0 &&
        database_run(database, "INSERT OR IGNORE INTO agents (id) VALUES (?)", "t", id))
        number = find_number(database, id);
    return number;
}

static struct store *store_of(struct agent *agent, struct caucus_error *error)
{
    static const struct part_type type = {create, destroy};
    struct store *store = agent_part(agent, &type);
    if (store->number > 0)
        return store;
    store->journal = journal_of(agent->worker, error);
    if (!store->journal)
        return nullptr;
    struct database *database = journal_database(store->journal);
    store->number = enrol(database, agent->id);
    return database_failed(database, error) ? nullptr : store;
}

bool store_claim(struct agent *agent, struct caucus_error *error)
{
    struct store *store = store_of(agent, error);
    if (store)
        store->claimed = state_claim(agent->worker->host->state, store->number, agent->id, error);
    return store && store->claimed;
}

int64_t store_agent_number(struct agent *agent, struct caucus_error *error)
{
    const struct store *store = store_of(agent, error);
    return store ? store->number : 0;
}

static char *whole_key(const char *scope, const char *key)
{
    return g_strconcat(scope, ":", key, nullptr);
}

static bool parse_into(json_t **value, const char *json, struct caucus_error *error)
{
    *value = json ? json_parse(json, strlen(json), error) : nullptr;
    return *value || !json;
}

bool store_get(struct agent *agent, const char *scope, const char *key, json_t **value,
               struct caucus_error *error)
{
    *value = nullptr;
    struct store *store = store_of(agent, error);
    if (!store)
        return false;
    g_autofree char *whole = whole_key(scope, key);
    struct store_write *write = store->newest ? g_hash_table_lookup(store->newest, whole) : nullptr;
    if (write)
        return parse_into(value, write->json, error);

    struct database *database = journal_database(store->journal);
    sqlite3_stmt *query =
        database_query(database, "SELECT value FROM store WHERE agent = ? AND key = ?", "it",
                       store->number, whole);
    if (!database_row(database, query))
        return !database_failed(database, error);
    bool parsed = parse_into(value, (const char *)sqlite3_column_text(query, 0), error);
    sqlite3_reset(query);
    return parsed;
}

static void write_row(struct journal_entry *entry, struct database *database)
{
    const struct store_write *write = OWNER(entry, struct store_write, entry);
    int64_t agent = write->store->number;
    if (write->json)
        database_run(database, "REPLACE INTO store VALUES (?, ?, ?)", "itt", agent, write->key,
                     write->json);
    else
        database_run(database, "DELETE FROM store WHERE agent = ? AND key = ?", "it", agent,
                     write->key);
}

static void on_saved(struct journal_entry *entry)
{
    struct store_write *write = OWNER(entry, struct store_write, entry);
    if (write->saved)
        write->saved(write->context);
    free_write(write);
}

struct store_write *store_set(struct agent *agent, const char *scope, const char *key,
                              const char *json, void (*saved)(void *context), void *context,
                              struct caucus_error *error)
{
    struct store *store = store_of(agent, error);
    if (!store)
        return nullptr;
    struct store_write *write = g_new(struct store_write, 1);
    *write = (struct store_write){.store = store,
                                  .key = whole_key(scope, key),
                                  .json = g_strdup(json),
                                  .saved = saved,
                                  .context = context,
                                  .entry = {write_row, on_saved, .awaits_disk = true}};
    if (!store->newest)
        store->newest = text_table_new();
    g_hash_table_replace(store->newest, write->key, write);
    list_append(&store->writes, &write->link, write);
    journal_save(store->journal, &write->entry);
    return write;
}

void store_write_detach(struct store_write *write)
{
    if (write)
        write->saved = nullptr;
}

void store_forget(struct agent *agent, const char *scope, int64_t time)
{
    const struct store *store = store_of(agent, nullptr);
    if (!store)
        return;
    struct database *database = journal_database(store->journal);
    database_run(database,
                 "DELETE FROM store WHERE agent = ?1 AND key > ?2 || ':' AND key < ?2 || ';' "
                 "AND json_extract(value, '$.at') < ?3",
                 "iti", store->number, scope, time);
    database_failed(database, nullptr); /* a later call will catch up */
}
