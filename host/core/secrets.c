#include "core/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/agent.h"
#include "core/fleet_inputs.h"
#include "core/host.h"
#include "core/path.h"

struct secrets {
    pthread_mutex_t lock;
    GHashTable *tokens, *variables; /* sets */
    GHashTable *files;              /* by a file's own name, the set of paths that end in it */
    GHashTable *explained;          /* the variables that the log has said are withheld */
};

static GHashTable *new_set()
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
}

static void free_set(void *set)
{
    g_hash_table_destroy(set);
}

struct secrets *secrets_new()
{
    struct secrets *secrets = g_new(struct secrets, 1);
    *secrets = (struct secrets){
        .tokens = new_set(),
        .variables = new_set(),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_set),
        .explained = new_set(),
    };
    pthread_mutex_init(&secrets->lock, nullptr);
    return secrets;
}

void secrets_free(struct secrets *secrets)
{
    free_set(secrets->tokens);
    free_set(secrets->variables);
    free_set(secrets->files);
    free_set(secrets->explained);
    pthread_mutex_destroy(&secrets->lock);
    g_free(secrets);
}

/* Returns whether it is new. */
static bool add(struct secrets *secrets, GHashTable *set, const char *text)
{
    pthread_mutex_lock(&secrets->lock);
    bool added = g_hash_table_add(set, g_strdup(text));
    pthread_mutex_unlock(&secrets->lock);
    return added;
}

static bool has(struct secrets *secrets, GHashTable *set, const char *text)
{
    pthread_mutex_lock(&secrets->lock);
    bool found = g_hash_table_contains(set, text);
    pthread_mutex_unlock(&secrets->lock);
    return found;
}

/* Variables */

void secrets_add_token(struct secrets *secrets, const char *token)
{
    if (token)
        add(secrets, secrets->tokens, token);
}

void secrets_add_variable(struct secrets *secrets, const char *name)
{
    add(secrets, secrets->variables, name);
}

static bool is_in_settings(const struct agent *agent, const char *value)
{
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    fleet_list_strings(agent->settings, strings);
    for (unsigned i = 0; i < strings->len; i++)
        if (strstr(strings->pdata[i], value))
            return true;
    return false;
}

static bool is_for_others(const struct agent *agent, const char *name, const char *raw)
{
    struct secrets *secrets = agent->worker->host->secrets;
    g_autofree char *value = g_strstrip(g_strdup(raw));
    return (has(secrets, secrets->tokens, value) || has(secrets, secrets->variables, name)) &&
           !is_in_settings(agent, value);
}

const char *secrets_getenv(const struct agent *agent, const char *name)
{
    struct secrets *secrets = agent->worker->host->secrets;
    const char *value = g_getenv(name);
    if (!value || config_is_secret_variable(name, value))
        return nullptr;
    if (agent->inputs)
        fleet_inputs_note_variable(agent->inputs, name, value);
    if (agent->inputs || !is_for_others(agent, name, value))
        return value;
    if (add(secrets, secrets->explained, name))
        log_write(agent->worker->log, CAUCUS_WARN, agent->id,
                  "os.getenv gives nil for %s, which went into a token or another agent's "
                  "settings; to share it, put it in this agent's settings",
                  name);
    return nullptr;
}

char **secrets_environment(const struct agent *agent)
{
    char **environment = g_get_environ(), **kept = environment;
    for (char **each = environment; *each; each++) {
        size_t length = strcspn(*each, "=");
        g_autofree char *name = g_strndup(*each, length);
        const char *value = *each + length + ((*each)[length] != '\0');
        if (config_is_secret_variable(name, value) || is_for_others(agent, name, value))
            g_free(*each);
        else
            *kept++ = *each;
    }
    *kept = nullptr;
    return environment;
}

/* Files. Paths are kept, not inodes, since a save or a swapped link puts another file there. */

static void add_path(struct secrets *secrets, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    pthread_mutex_lock(&secrets->lock);
    if (!g_hash_table_contains(secrets->files, name))
        g_hash_table_insert(secrets->files, g_strdup(name), new_set());
    g_hash_table_add(g_hash_table_lookup(secrets->files, name), g_strdup(path));
    pthread_mutex_unlock(&secrets->lock);
}

void secrets_add_file(struct secrets *secrets, const char *path)
{
    char real[PATH_MAX];
    g_autofree char *whole = path_absolute(path);
    add_path(secrets, whole);
    if (realpath(path, real))
        add_path(secrets, real);
}

static gboolean leads_to(void *path, void *, void *file)
{
    const struct stat *wanted = file;
    struct stat found;
    return path && stat(path, &found) == 0 && found.st_dev == wanted->st_dev &&
           found.st_ino == wanted->st_ino;
}

static gboolean any_leads_to(void *, void *paths, void *file)
{
    return paths && g_hash_table_find(paths, leads_to, file);
}

/* A fleet may have a file for each agent, so all are tried only for a file of several names. */
static bool is_listed(struct secrets *secrets, const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return false;
    g_autofree char *name = g_path_get_basename(path);
    pthread_mutex_lock(&secrets->lock);
    bool listed = file.st_nlink > 1
                      ? g_hash_table_find(secrets->files, any_leads_to, &file) != nullptr
                      : any_leads_to(name, g_hash_table_lookup(secrets->files, name), &file);
    pthread_mutex_unlock(&secrets->lock);
    return listed;
}

/* Editors and people leave NAME~, NAME.bak, .NAME.swp and #NAME# beside a file. */
static bool is_copy_of_listed(struct secrets *secrets, const char *real)
{
    const char *name = strrchr(real, '/') + 1, *stem = name + strspn(name, ".#");
    for (const char *end = stem; (end = strpbrk(end, ".~#")); end++) {
        g_autofree char *original =
            g_strdup_printf("%.*s%.*s", (int)(name - real), real, (int)(end - stem), stem);
        if (!g_str_equal(end, ".lua") && is_listed(secrets, original))
            return true;
    }
    return false;
}

/* Told by name, since the state folder may also be the script's. */
static bool is_state(const struct caucus_config *config, const char *real)
{
    static const char *const endings[] = {".db", ".db-wal", ".db-shm", ".db-journal", ".lock"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (!g_str_has_suffix(real, endings[i]))
            continue;
        g_autofree char *folder = config_state_path(config);
        return path_lies_in(real, folder);
    }
    return false;
}

static bool is_the_hosts(const struct caucus_config *config, const char *real)
{
    const char *paths[] = {config->nats_creds, config->voting_nats_creds, config->tokens_file,
                           config->tls_key_file};
    struct stat file;
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i] && stat(real, &file) == 0 && leads_to((char *)paths[i], nullptr, &file))
            return true;
    bool of_a_process = g_str_has_prefix(real, "/proc/") && g_ascii_isdigit(real[strlen("/proc/")]);
    return of_a_process || is_state(config, real);
}

static bool is_same_file(const char *path, void *file)
{
    return leads_to((char *)path, nullptr, file);
}

/* To make a secret of such a module would fail every later load of the scripts that require it. */
static bool is_module_of_scripts(const struct agent *reader, const char *real)
{
    struct stat file;
    return !is_listed(reader->worker->host->secrets, real) && stat(real, &file) == 0 &&
           program_others_require(reader->program, is_same_file, &file);
}

const char *secrets_bar_file(const struct agent *agent, const char *path)
{
    struct secrets *secrets = agent->worker->host->secrets;
    char real[PATH_MAX];
    if (agent->worker->config->trusted || !realpath(path, real))
        return nullptr;
    if (is_the_hosts(agent->worker->config, real))
        return "it holds the host's state or secrets; reading it needs --trusted";
    if (agent->inputs) {
        if (is_module_of_scripts(agent, real))
            return "agents' scripts require it, and what the fleet file reads is kept from them; "
                   "pass what they need in their settings, or use --trusted";
        secrets_add_file(secrets, path);
        fleet_inputs_note_file(agent->inputs, real);
    } else if (is_listed(secrets, path) || is_listed(secrets, real) ||
               is_copy_of_listed(secrets, real)) {
        return "the fleet is made from it, so it may hold other agents' secrets; pass what the "
               "agent needs in its settings, or use --trusted";
    }
    return nullptr;
}
