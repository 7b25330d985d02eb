/* script.h: the seam. The host calls "handler NAME with these JSON values, then this callback";
 * bindings/ implements it, and host/ never sees Lua. All of it but script_compile belongs to the
 * thread of the agent's worker. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "caucus.h"
#include "core/scope.h"

struct agent;
/* One loaded version of an agent's program. */
struct script;
/* One run of a handler. */
struct call;

/* The caller owns the result. nullptr on a syntax error, whose message has `name` and the line. */
GBytes *script_compile(const char *name, GBytes *text, struct caucus_error *error);

/* Whether `require(name)` gives one of the host's modules, or of Lua's. From any thread. */
bool script_module_exists(const char *name);

/* Runs the top level of the agent's program, which has no effect outside the script. On failure
 * `*traceback` may be set to a string that the caller frees. */
struct script *script_load(struct agent *agent, struct caucus_error *error, char **traceback);
/* It will be the agent's version: what must leave no gap after the last, begins. */
void script_accept(struct script *script);
/* Lets it act: its timers start, and calls, which until now have waited, run. */
void script_start(struct script *script);
/* Ends its timers and its background calls. Other calls go on, and new ones can be made. */
void script_retire(struct script *script);
/* Calls that are left end at once with CAUCUS_CANCELLED. Accepts nullptr. */
void script_free(struct script *script);

/* Whether it defined `handler`, which is one of the agent's `handlers`. */
bool script_has(const struct script *script, const char *handler);
bool script_idle(const struct script *script);
/* Logs a warning for each function that looks like a misspelt handler. */
void script_warn_of_typos(const struct script *script);
/* What the top level returned, JSON null for nothing. The caller owns it. nullptr unless data. */
json_t *script_returned(struct script *script, struct caucus_error *error);

/* From a signal handler: the running script has used `ticks` more of TICK_SECONDS. */
void script_tick(struct script *script, int ticks);

/* What set a call off, if that was mail. */
struct cause {
    unsigned depth;        /* the handlers that led to it, itself included */
    struct letter *letter; /* the one that cannot be answered until the call goes on, or nullptr */
    GQueue *loose;         /* else, optionally, where the mail lists what the call waits for */
};

struct call_request {
    const char *handler;  /* outlives the call */
    json_t *arguments[3]; /* borrowed; they end at the first nullptr */
    double time_limit;    /* seconds; 0 for none */
    bool wants_value;     /* else what it returns need not be data */
    bool background;      /* it, and whatever it spawns, ends when the script is retired */
    bool first;           /* it goes ahead of the calls that are waiting to run */
    double extra_cpu;     /* seconds between waits, beyond the host's limit */
    size_t extra_memory;  /* bytes beyond the host's limit, for as long as the call lasts */
    /* Optional, and lasts as long as the arguments. Calls that give the same name may be handed the
     * same copy of the first argument, which spares converting a large one again. */
    const char *first_is_known_as;
    /* Optional, and lasts until `done`: a long list, as the JSON text of each item. It takes the
     * place of the second argument. */
    const GPtrArray *second_as_texts;
    struct cause cause;
    struct scope *scope; /* borrowed; may be nullptr */
    bool native;         /* the bindings make the handler's arguments from the call's context */
};

/* Lasts until the callback returns. */
struct call_result {
    const struct caucus_error *error; /* it raised, overran or returned `nil, message` */
    const char *traceback;            /* with some errors */
    json_t *value;                    /* nullptr for nil */
    const char *tag;                  /* what the value was marked with, as by voting.unchecked */
};

typedef void call_done(void *context, const struct call_result *result);

/* `done` runs once, later, and the handle lasts until then. With no `done`, a failure is logged. */
struct call *script_call(struct script *script, const struct call_request *request, call_done *done,
                         void *context);
/* Starts the call now if it is next in line, so its `done` may run in here. */
void call_hurry(struct call *call);
/* After either of these `done` does not run, and the handle is void. Both accept nullptr. */
void call_detach(struct call *call);
void call_cancel(struct call *call);
