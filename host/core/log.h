/* log.h: hands records to the embedder, with secrets masked. Safe from any thread. */
#pragma once

#include <glib.h>

#include "caucus.h"

struct log;

/* `sink` may be NULL. */
struct log *log_new(enum caucus_level level,
                    void (*sink)(void *context, const struct caucus_log_record *record),
                    void *context);
void log_free(struct log *log);

/* From now on `secret` appears in no record. Accepts NULL. */
void log_hide(struct log *log, const char *secret);

bool log_wants(const struct log *log, enum caucus_level level);
void log_emit(struct log *log, struct caucus_log_record record);
/* `agent` is NULL for the host itself. */
void log_write(struct log *log, enum caucus_level level, const char *agent, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* "debug", "info", "warn", "error", then NULL. */
extern const char *const log_level_names[];
