/* program.h: a script and the modules that it has required. However many agents share a program,
 * its files are read, compiled and watched once. */
#pragma once

#include "core/loop.h"

/* All the programs of a host. */
struct programs;
struct program;

/* `changed` runs on `loop` after a program's revision has moved. With nullptr, none ever does. */
struct programs *programs_new(struct loop *loop, void (*changed)(void *context), void *context);
void programs_free(struct programs *programs);
/* On the loop: moves every revision, even if no file changed. False if the scripts are fixed. */
bool programs_reload(struct programs *programs);
/* On the loop: from then until the call of `changed` that completes it. */
bool programs_reloading(const struct programs *programs);

/* The rest is safe from any thread. */

/* The caller owns a reference. With `source`, `path` is only a name and nothing is shared. */
struct program *program_open(struct programs *programs, const char *path, const char *source);
struct program *program_ref(struct program *program);
/* Accepts nullptr. */
void program_unref(struct program *program);

/* Whether `is_it` is true of the path of any module that another program of the host has loaded. It
 * runs under a lock. */
bool program_others_require(struct program *program, bool (*is_it)(const char *path, void *context),
                            void *context);

/* The path as it was given, for messages. */
const char *program_name(const struct program *program);
/* Absolute, with links unresolved. The folder is nullptr for a program made from text. */
const char *program_path(const struct program *program);
const char *program_folder(const struct program *program);
/* Moves once changed content has settled. */
unsigned program_revision(const struct program *program);
/* How often the top level of this revision has overrun, after adding `more`. */
unsigned program_overruns(struct program *program, unsigned more);
/* Forgets those, and the complaints below. */
void program_forget_faults(struct program *program);
/* 1 if `agent` was the first in the last few seconds to make this complaint, 2 for the first
 * complaint of another, and so on. */
unsigned program_count_complaint(struct program *program, const char *agent, const char *text);

/* Lends `use` the compiled script, or with `module`, that file relative to the script's folder.
 * From then on the file is watched, even if it is missing; then an embedded file of that name
 * stands in, or the error is CAUCUS_NOT_FOUND. `use` runs under a lock, and must return. */
bool program_lend_chunk(struct program *program, const char *module,
                        void (*use)(void *context, GBytes *chunk), void *context,
                        struct caucus_error *error);
