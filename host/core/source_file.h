/* source_file.h: one Lua file as it was last seen whole, and the test of whether it has changed. */
#pragma once

#include <sys/stat.h>

#include <glib.h>

#include "caucus.h"

/* How long new content must stay the same before we believe that the writer has finished. */
constexpr double SETTLE_SECONDS = 0.08;

/* The text, or why there is none. */
struct file_content {
    GBytes *text;
    int error_number;
};

struct source_file {
    char *path;
    bool on_disk;
    struct file_content settled;
    GBytes *chunk;              /* `settled`, compiled at first use */
    struct caucus_error *fault; /* or why it does not compile */

    struct stat seen;
    double read_at;
    struct file_content latest;
    double latest_since;
};

enum file_state { FILE_SAME, FILE_SETTLING, FILE_CHANGED };

/* Reads `path` now; with `text`, never. */
struct source_file *source_file_new(const char *path, const char *text);
void source_file_free(void *file);

/* Looks at the disk again. Sets `*touched` if the path leads to other metadata than before. */
enum file_state source_file_check(struct source_file *file, bool *touched);
/* Makes the latest content the settled one. */
void source_file_adopt(struct source_file *file);
/* Borrowed until the next adoption. CAUCUS_NOT_FOUND if there is no such file. */
GBytes *source_file_chunk(struct source_file *file, const char *name, struct caucus_error *error);
