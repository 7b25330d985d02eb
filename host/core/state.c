#include "core/state.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "core/error.h"
#include "core/journal_schema.h"

struct state {
    const struct caucus_config *config;
    pthread_mutex_t lock; /* guards opening, and the use of `database` */
    char *folder, *path;
    struct database *database; /* checked and migrated the file; now it makes the checkpoints */
    const char *log_path;      /* owned by `database`; absolute, and with links followed */
    int locks;
};

struct state *state_new(const struct caucus_config *config)
{
    struct state *state = g_new(struct state, 1);
    *state = (struct state){.config = config, .locks = -1};
    pthread_mutex_init(&state->lock, nullptr);
    return state;
}

static void close_files(struct state *state)
{
    g_clear_pointer(&state->database, database_close);
    if (state->locks >= 0)
        close(state->locks);
    state->locks = -1;
    g_clear_pointer(&state->path, g_free);
    g_clear_pointer(&state->folder, g_free);
}

void state_free(struct state *state)
{
    close_files(state);
    pthread_mutex_destroy(&state->lock);
    g_free(state);
}

static bool open_files(struct state *state, struct caucus_error *error)
{
    state->folder = config_state_dir(state->config, error);
    if (!state->folder)
        return false;
    state->path = g_build_filename(state->folder, "journal.db", nullptr);
    state->database = database_open(state->path, &journal_schema, error);
    if (!state->database)
        return false;
    state->log_path =
        sqlite3_filename_wal(sqlite3_db_filename(database_handle(state->database), "main"));
    g_autofree char *locks = g_build_filename(state->folder, "agents.lock", nullptr);
    state->locks = open(locks, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return state->locks >= 0 ||
           fail(error, CAUCUS_STORAGE, "cannot open %s: %s", locks, g_strerror(errno));
}

struct database *state_connect(struct state *state, struct caucus_error *error)
{
    if (state->config->throwaway_state)
        return database_open(nullptr, &journal_schema, error);
    pthread_mutex_lock(&state->lock);
    bool ready = state->database || open_files(state, error);
    if (!ready)
        close_files(state);
    pthread_mutex_unlock(&state->lock);
    return ready ? database_reopen(state->path, &journal_schema, error) : nullptr;
}

void state_checkpoint(struct state *state)
{
    pthread_mutex_lock(&state->lock);
    /* A failure loses nothing: the log stays, and the writers report a full disk themselves. */
    database_run(state->database, "PRAGMA wal_checkpoint(PASSIVE)", "");
    database_failed(state->database, nullptr);
    pthread_mutex_unlock(&state->lock);
}

/* Not a checkpoint, after which the next commit would wait for the disk to restart the log. SQLite
 * holds no lock on the log's file that closing this descriptor could drop. */
bool state_sync(struct state *state, struct caucus_error *error)
{
    int log = open(state->log_path, O_WRONLY | O_CLOEXEC);
    bool synced =
        (log >= 0 && fdatasync(log) == 0) ||
        fail(error, CAUCUS_STORAGE, "cannot sync %s: %s", state->log_path, g_strerror(errno));
    if (log >= 0)
        close(log);
    return synced;
}

/* One descriptor holds a byte for each agent. Unlike a classic lock, this kind also keeps apart two
 * hosts of one process. */
static bool set_lock(const struct state *state, int64_t agent, short type)
{
    struct flock byte = {.l_type = type, .l_whence = SEEK_SET, .l_start = agent, .l_len = 1};
    return state->config->throwaway_state || fcntl(state->locks, F_OFD_SETLK, &byte) == 0;
}

bool state_claim(struct state *state, int64_t agent, const char *id, struct caucus_error *error)
{
    if (set_lock(state, agent, F_WRLCK))
        return true;
    if (errno != EAGAIN && errno != EACCES)
        return fail(error, CAUCUS_STORAGE, "cannot lock in %s: %s", state->folder,
                    g_strerror(errno));
    return fail(error, CAUCUS_DUPLICATE,
                "agent %s is already running in another process with the state folder %s", id,
                state->folder);
}

void state_release(struct state *state, int64_t agent)
{
    set_lock(state, agent, F_UNLCK);
}
