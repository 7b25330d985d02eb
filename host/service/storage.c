#include "service/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/error.h"
#include "service/records.h"

/* One writer and two readers leave one of libuv's four threads for name lookups. */
enum { WRITER, LANES = 3 };

/* A connection, and the chores that it is doing. */
struct lane {
    struct storage *storage;
    struct database *database;
    GQueue batch;
    struct caucus_error failure;
    uv_work_t work;
};

struct storage {
    struct loop *loop;
    struct log *log;
    struct log_quota failures;
    int lock;
    bool in_memory; /* then there is one connection, and no thread */
    struct database *database;
    struct lane lanes[LANES];
    GQueue writes, reads;
    struct job dispatch;
};

static void transact(struct database *database, GQueue *batch, struct caucus_error *failure)
{
    failure->code = CAUCUS_OK;
    database_run(database, "BEGIN", "");
    /* SQLite may have rolled back after a failure, and would then commit each later statement. */
    for (GList *each = batch->head; !database_failed(database, failure); each = each->next) {
        if (!each) {
            database_run(database, "COMMIT", "");
            database_failed(database, failure);
            break;
        }
        struct chore *chore = each->data;
        chore->work(chore, database);
    }
    if (!sqlite3_get_autocommit(database_handle(database)))
        database_run(database, "ROLLBACK", "");
    database_failed(database, nullptr);
}

static void report(struct storage *storage, GQueue *batch, const struct caucus_error *failure)
{
    bool failed = failure->code != CAUCUS_OK;
    if (failed && log_quota_allows(&storage->failures))
        log_write(storage->log, CAUCUS_ERROR, nullptr,
                  "storage failed, so requests are refused and tasks wait: %s", failure->message);
    for (struct chore *chore; (chore = list_shift(batch));)
        chore->done(chore, failed ? failure : nullptr);
}

static void work(uv_work_t *request)
{
    struct lane *lane = OWNER(request, struct lane, work);
    transact(lane->database, &lane->batch, &lane->failure);
}

static void after_work(uv_work_t *request, int)
{
    struct lane *lane = OWNER(request, struct lane, work);
    job_queue(lane->storage->loop, &lane->storage->dispatch);
    report(lane->storage, &lane->batch, &lane->failure);
}

static void dispatch(struct job *job)
{
    struct storage *storage = OWNER(job, struct storage, dispatch);
    for (int i = 0; i < LANES; i++) {
        struct lane *lane = &storage->lanes[i];
        GQueue *waiting = i == WRITER ? &storage->writes : &storage->reads;
        if (lane->batch.length > 0 || waiting->length == 0)
            continue;
        do {
            struct chore *chore = list_shift(waiting);
            list_append(&lane->batch, &chore->link, chore);
        } while (i == WRITER && waiting->length > 0);
        if (storage->in_memory) {
            work(&lane->work);
            after_work(&lane->work, 0);
        } else {
            uv_queue_work(loop_uv(storage->loop), &lane->work, work, after_work);
        }
    }
}

void storage_write(struct storage *storage, struct chore *chore)
{
    list_append(&storage->writes, &chore->link, chore);
    job_queue(storage->loop, &storage->dispatch);
}

void storage_read(struct storage *storage, struct chore *chore)
{
    list_append(&storage->reads, &chore->link, chore);
    job_queue(storage->loop, &storage->dispatch);
}

void storage_read_now(struct storage *storage, struct chore *chore)
{
    GQueue batch = G_QUEUE_INIT;
    struct caucus_error failure;
    list_append(&batch, &chore->link, chore);
    transact(storage->database, &batch, &failure);
    report(storage, &batch, &failure);
}

struct database *storage_peek(struct storage *storage)
{
    return storage->database;
}

bool storage_idle(const struct storage *storage)
{
    unsigned chores = storage->writes.length + storage->reads.length;
    for (int i = 0; i < LANES; i++)
        chores += storage->lanes[i].batch.length;
    return chores == 0;
}

/* Opening and closing */

static bool lock_folder(struct storage *storage, const char *folder, struct caucus_error *error)
{
    g_autofree char *path = g_build_filename(folder, "service.lock", nullptr);
    storage->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (storage->lock >= 0 && flock(storage->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return fail(error, CAUCUS_STORAGE, "cannot lock %s: %s", path, g_strerror(errno));
    return fail(error, CAUCUS_DUPLICATE,
                "a voting service is already running with the state folder %s", folder);
}

static bool connect_lanes(struct storage *storage, const char *path, struct caucus_error *error)
{
    storage->database = database_open(path, &service_schema, error);
    for (int i = 0; storage->database && i < LANES; i++) {
        struct lane *lane = &storage->lanes[i];
        lane->storage = storage;
        lane->database = path ? database_reopen(path, &service_schema, error) : storage->database;
        if (!lane->database)
            return false;
    }
    return storage->database != nullptr;
}

static bool open_file(struct storage *storage, const struct caucus_config *config,
                      struct caucus_error *error)
{
    g_autofree char *folder = config_state_dir(config, error);
    if (!folder || !lock_folder(storage, folder, error))
        return false;
    g_autofree char *path = g_build_filename(folder, "service.db", nullptr);
    return connect_lanes(storage, path, error);
}

struct storage *storage_open(struct loop *loop, struct log *log, const struct caucus_config *config,
                             struct caucus_error *error)
{
    struct storage *storage = g_new(struct storage, 1);
    *storage = (struct storage){loop, log, .lock = -1, .in_memory = config->throwaway_state,
                                .dispatch.run = dispatch};
    if (storage->in_memory ? connect_lanes(storage, nullptr, error)
                           : open_file(storage, config, error))
        return storage;
    storage_close(storage);
    return nullptr;
}

void storage_close(struct storage *storage)
{
    if (!storage)
        return;
    job_cancel(storage->loop, &storage->dispatch);
    for (int i = 0; i < LANES && !storage->in_memory; i++)
        database_close(storage->lanes[i].database);
    database_close(storage->database);
    if (storage->lock >= 0)
        close(storage->lock);
    g_free(storage);
}
