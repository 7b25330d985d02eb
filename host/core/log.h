/* log.h: hands records to the embedder, with secrets masked. Safe from any thread. */
#pragma once

#include <glib.h>

#include "caucus.h"

struct log;
struct url;

/* `sink` may be nullptr. */
struct log *log_new(enum caucus_level level,
                    void (*sink)(void *context, const struct caucus_log_record *record),
                    void *context);
void log_free(struct log *log);

/* A second reader of the records. */
struct log_tap {
    void (*read)(void *context, const struct caucus_log_record *record);
    void (*release)(void *context); /* in log_free */
    void *context;
};

/* At most once, before another thread can use the log. */
void log_set_tap(struct log *log, struct log_tap tap);

/* From now on `secret` appears in no record. Accepts nullptr. */
void log_hide(struct log *log, const char *secret);
/* The same for its credentials, in each form that they are sent in. Accepts nullptr. */
void log_hide_url(struct log *log, const struct url *url);
/* A copy of `text` as a record would have it, which the caller frees. Accepts nullptr. */
char *log_mask(struct log *log, const char *text);

bool log_wants(const struct log *log, enum caucus_level level);
void log_emit(struct log *log, struct caucus_log_record record);
/* `agent` is nullptr for the host itself. */
void log_write(struct log *log, enum caucus_level level, const char *agent, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* For lines that outsiders or outages can repeat without end. Zero it; one thread uses it. */
struct log_quota {
    double renewal;
    unsigned used, withheld;
};

/* Takes one line from the quota, if it has one left. */
bool log_quota_allows(struct log_quota *quota);
/* log_emit, for a few lines in every few seconds. It says how many it left out. */
void log_emit_sparingly(struct log *log, struct log_quota *quota, struct caucus_log_record record);
/* The same for log_write at CAUCUS_WARN. */
void log_warn_sparingly(struct log *log, struct log_quota *quota, const char *agent,
                        const char *format, ...) G_GNUC_PRINTF(4, 5);

/* "debug", "info", "warn", "error", then nullptr. */
extern const char *const log_level_names[];
