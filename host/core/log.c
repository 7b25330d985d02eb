#include "core/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#include "core/clock.h"
#include "core/url.h"

/* Masking a word this short would garble the log, and give the word away by doing so. */
enum { SHORTEST_SECRET = 4 };
/* A message may have been cut short within a secret, so this much of its start is masked too. */
enum { TELLING_START = 16 };
enum { QUOTA_LINES = 20, QUOTA_SECONDS = 10 };

const char *const log_level_names[] = {"debug", "info", "warn", "error", nullptr};

struct log {
    enum caucus_level level;
    void (*sink)(void *context, const struct caucus_log_record *record);
    void *context;
    struct log_tap tap;
    pthread_mutex_t lock; /* guards what follows */
    GTree *secrets;       /* in order, since a fleet may have one for each agent */
    GString *initials;    /* their first bytes */
};

static int compare_secrets(const void *a, const void *b, void *)
{
    return strcmp(a, b);
}

struct log *log_new(enum caucus_level level,
                    void (*sink)(void *context, const struct caucus_log_record *record),
                    void *context)
{
    struct log *log = g_new(struct log, 1);
    *log = (struct log){.level = level, .sink = sink, .context = context};
    pthread_mutex_init(&log->lock, nullptr);
    log->secrets = g_tree_new_full(compare_secrets, nullptr, g_free, nullptr);
    log->initials = g_string_new(nullptr);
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
    g_tree_destroy(log->secrets);
    g_string_free(log->initials, TRUE);
    pthread_mutex_destroy(&log->lock);
    g_free(log);
}

void log_hide(struct log *log, const char *secret)
{
    if (!secret || strlen(secret) < SHORTEST_SECRET)
        return;
    pthread_mutex_lock(&log->lock);
    g_tree_insert(log->secrets, g_strdup(secret), nullptr);
    if (!strchr(log->initials->str, *secret))
        g_string_append_c(log->initials, *secret);
    pthread_mutex_unlock(&log->lock);
}

void log_hide_url(struct log *log, const struct url *url)
{
    if (!url)
        return;
    log_hide(log, url->password ? url->password : url->user); /* a user alone is a token */
    log_hide(log, url->basic);
}

bool log_wants(const struct log *log, enum caucus_level level)
{
    return (log->sink || log->tap.read) && level >= log->level;
}

static size_t shared_length(GTreeNode *node, const char *text)
{
    const char *secret = node ? g_tree_node_key(node) : "";
    size_t length = 0;
    while (secret[length] && secret[length] == text[length])
        length++;
    return length;
}

/* How much of the start of `text` to mask. Its two neighbours in the order share the most with
 * it, and a whole secret that it starts with is, or also starts, the earlier one. */
static size_t secret_at(GTree *secrets, const char *text)
{
    g_autofree char *stem = nullptr;
    for (;;) {
        GTreeNode *after = g_tree_upper_bound(secrets, text);
        GTreeNode *before = after ? g_tree_node_previous(after) : g_tree_node_last(secrets);
        size_t shared = shared_length(before, text), most = MAX(shared, shared_length(after, text));
        if (most >= TELLING_START)
            return most;
        if (shared < SHORTEST_SECRET)
            return 0;
        const char *secret = g_tree_node_key(before);
        if (!secret[shared])
            return shared;
        g_free(stem);
        text = stem = g_strndup(secret, shared);
    }
}

char *log_mask(struct log *log, const char *text)
{
    if (!text)
        return nullptr;
    GString *copy = g_string_new(nullptr);
    const char *rest = text; /* neither copied nor masked yet */
    pthread_mutex_lock(&log->lock);
    for (const char *at = text; (at = strpbrk(at, log->initials->str)); at++) {
        size_t length = secret_at(log->secrets, at);
        if (length == 0)
            continue;
        if (at >= rest) /* else it overlaps the one before */
            g_string_append(g_string_append_len(copy, rest, at - rest), "***");
        rest = MAX(rest, at + length);
    }
    pthread_mutex_unlock(&log->lock);
    return g_string_free(g_string_append(copy, rest), FALSE);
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
    log_emit(log, (struct caucus_log_record){level, agent, message, nullptr});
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

void log_emit_sparingly(struct log *log, struct log_quota *quota, struct caucus_log_record record)
{
    if (!log_quota_allows(quota))
        return;
    g_autoptr(GString) message = g_string_new(record.message);
    if (quota->withheld)
        g_string_append_printf(message, " (%u similar lines were left out)", quota->withheld);
    else if (quota->used == QUOTA_LINES)
        g_string_append(message, " (for some seconds, similar lines will only be counted)");
    quota->withheld = 0;
    record.message = message->str;
    log_emit(log, record);
}

void log_warn_sparingly(struct log *log, struct log_quota *quota, const char *agent,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_emit_sparingly(log, quota,
                       (struct caucus_log_record){CAUCUS_WARN, agent, message, nullptr});
}
