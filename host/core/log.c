#include "core/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#include "core/clock.h"

/* Masking a word this short would garble the log, and give the word away by doing so. */
enum { SHORTEST_SECRET = 4 };
enum { QUOTA_LINES = 20, QUOTA_SECONDS = 10 };

const char *const log_level_names[] = {"debug", "info", "warn", "error", NULL};

struct log {
    enum caucus_level level;
    void (*sink)(void *context, const struct caucus_log_record *record);
    void *context;
    struct log_tap tap;
    pthread_mutex_t lock; /* guards `secrets` */
    GHashTable *secrets;
};

struct log *log_new(enum caucus_level level,
                    void (*sink)(void *context, const struct caucus_log_record *record),
                    void *context)
{
    struct log *log = g_new(struct log, 1);
    *log = (struct log){.level = level, .sink = sink, .context = context};
    pthread_mutex_init(&log->lock, NULL);
    log->secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return log;
}

void log_set_tap(struct log *log, struct log_tap tap)
{
    log->tap = tap;
}

void log_free(struct log *log)
{
    if (log->tap.release)
        log->tap.release(log->tap.context);
    g_hash_table_destroy(log->secrets);
    pthread_mutex_destroy(&log->lock);
    g_free(log);
}

void log_hide(struct log *log, const char *secret)
{
    if (!secret || strlen(secret) < SHORTEST_SECRET)
        return;
    pthread_mutex_lock(&log->lock);
    g_hash_table_add(log->secrets, g_strdup(secret));
    pthread_mutex_unlock(&log->lock);
}

bool log_wants(const struct log *log, enum caucus_level level)
{
    return (log->sink || log->tap.read) && level >= log->level;
}

char *log_mask(struct log *log, const char *text)
{
    if (!text)
        return NULL;
    GString *copy = g_string_new(text);
    GHashTableIter secrets;
    pthread_mutex_lock(&log->lock);
    g_hash_table_iter_init(&secrets, log->secrets);
    for (void *secret; g_hash_table_iter_next(&secrets, &secret, NULL);)
        g_string_replace(copy, secret, "***", 0);
    pthread_mutex_unlock(&log->lock);
    return g_string_free(copy, FALSE);
}

void log_emit(struct log *log, struct caucus_log_record record)
{
    if (!log_wants(log, record.level))
        return;
    g_autofree char *message = log_mask(log, record.message);
    g_autofree char *traceback = log_mask(log, record.traceback);
    record.message = message;
    record.traceback = traceback;
    if (log->tap.read)
        log->tap.read(log->tap.context, &record);
    if (log->sink)
        log->sink(log->context, &record);
}

void log_write(struct log *log, enum caucus_level level, const char *agent, const char *format, ...)
{
    if (!log_wants(log, level))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_emit(log, (struct caucus_log_record){level, agent, message, NULL});
}

bool log_quota_allows(struct log_quota *quota)
{
    if (clock_steady() >= quota->renewal) {
        quota->renewal = clock_steady() + QUOTA_SECONDS;
        quota->used = 0;
    }
    if (quota->used == QUOTA_LINES) {
        quota->withheld++;
        return false;
    }
    quota->used++;
    return true;
}

void log_warn_sparingly(struct log *log, struct log_quota *quota, const char *agent,
                        const char *format, ...)
{
    if (!log_quota_allows(quota))
        return;
    g_autoptr(GString) message = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(message, format, arguments);
    va_end(arguments);
    if (quota->withheld)
        g_string_append_printf(message, " (%u similar lines were left out)", quota->withheld);
    quota->withheld = 0;
    log_emit(log, (struct caucus_log_record){CAUCUS_WARN, agent, message->str, NULL});
}
