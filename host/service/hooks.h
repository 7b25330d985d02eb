/* hooks.h: finds and calls the hooks that a task names: Lua files, stock rules and HTTP services.
 * Each worker has its own copies of the scripts, as bare agents. */
#pragma once

#include "core/script.h"
#include "core/worker.h"

enum hook_kind { HOOK_INVITE, HOOK_CHECK, HOOK_COUNT, HOOK_BREAK_TIE, HOOK_AWARD, HOOK_KINDS };

/* Fixed while the host runs, so any worker may read it. */
struct hook_sources {
    const char *folder;   /* optional */
    GHashTable *services; /* from a hook's NAME or NAME:VERSION to a struct url */
};

/* The name of its Lua function. */
const char *hook_function(enum hook_kind kind);
/* nullptr if the election has none of this kind. */
const char *hook_id(const json_t *election, enum hook_kind kind);
/* The id without its version. The caller frees it. */
char *hook_name(const char *id);
/* Whether the hook exists, loads and does the job. */
bool hook_available(struct worker *worker, const struct hook_sources *sources, const char *id,
                    enum hook_kind kind, struct caucus_error *error);
/* The same for all of an election's. A failure names the field. */
bool hooks_check(struct worker *worker, const struct hook_sources *sources, const json_t *election,
                 struct caucus_error *error);

/* Borrows its values. */
struct hook_request {
    enum hook_kind kind;
    json_t *election;
    json_t *vote;           /* for a check */
    const GPtrArray *votes; /* for a step of a count: JSON texts, which last until `done` */
    json_t *winners;
};

struct hook_call;

/* `done` runs once, later, with an object or an error. nullptr if it cannot begin. */
struct hook_call *hook_call(struct worker *worker, const struct hook_sources *sources,
                            const struct hook_request *request, call_done *done, void *context,
                            struct caucus_error *error);
/* Before `done` has run. Accepts nullptr. */
void hook_cancel(struct hook_call *call);
