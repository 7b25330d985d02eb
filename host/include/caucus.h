/* caucus.h: runs Lua agents inside your program.
 *
 * Strings that you pass are copied. Strings that you are handed last until your callback returns.
 * The library prints nothing. Its one signal handler is for SIGURG, with which it times scripts.
 * Like GLib, on which it stands, it aborts if the process itself runs out of memory. */
#ifndef CAUCUS_H
#define CAUCUS_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CAUCUS_API __attribute__((visibility("default")))

CAUCUS_API const char *caucus_version(void);

/* Errors. A function that takes a `struct caucus_error *` fills it when it fails; NULL is fine. */

enum caucus_code {
    CAUCUS_OK,
    CAUCUS_INVALID,       /* a setting, argument or document is wrong */
    CAUCUS_SCRIPT,        /* a script did not load, or raised */
    CAUCUS_LIMIT,         /* a script ran out of time or memory */
    CAUCUS_STORAGE,       /* a file could not be read or written */
    CAUCUS_TIMEOUT,       /* no answer in time */
    CAUCUS_REFUSED,       /* it got the request, and said no */
    CAUCUS_UNREACHABLE,   /* no connection, or a broken one */
    CAUCUS_TLS,           /* the handshake or the certificate failed */
    CAUCUS_BAD_REPLY,     /* the answer made no sense */
    CAUCUS_NOT_FOUND,     /* no such thing */
    CAUCUS_DUPLICATE,     /* there is one already */
    CAUCUS_MAYBE_CREATED, /* the request may have arrived, so it was not repeated */
    CAUCUS_TOO_LARGE,     /* past a size limit */
    CAUCUS_OVERLOADED,    /* past a limit on pending work */
    CAUCUS_DENIED,        /* the sandbox forbids it, or credentials were not accepted */
    CAUCUS_CANCELLED,     /* ended by a stop, a reload or its owner */
    CAUCUS_CYCLE,         /* agents would wait for each other, or set each other off, for ever */
    CAUCUS_CIRCUIT_OPEN,  /* not tried, since the last several tries failed */
    CAUCUS_FAILED,        /* anything else */
};

struct caucus_error {
    enum caucus_code code;
    char message[1024];
};

/* The stable word that scripts see, such as "timeout". */
CAUCUS_API const char *caucus_code_name(enum caucus_code code);

/* Settings. Names and values are those of the command's flags, without the dashes. Setting "status"
 * to an address gives the host a status server. */

struct caucus_config;

CAUCUS_API struct caucus_config *caucus_config_new(void);
/* A switch takes "true" or "false". A setting that can be repeated gains a value. */
CAUCUS_API bool caucus_config_set(struct caucus_config *config, const char *name, const char *value,
                                  struct caucus_error *error);
/* Reads VOTING_URL and the rest. The library looks at those variables only here. */
CAUCUS_API bool caucus_config_read_environment(struct caucus_config *config,
                                               struct caucus_error *error);
/* For a config that no host has taken. Accepts NULL. */
CAUCUS_API void caucus_config_free(struct caucus_config *config);

/* What a host tells you. */

enum caucus_level { CAUCUS_DEBUG, CAUCUS_INFO, CAUCUS_WARN, CAUCUS_ERROR };

/* The host's secrets are masked. The text may come from outside: escape it for where it goes. */
struct caucus_log_record {
    enum caucus_level level;
    const char *agent; /* NULL for the host itself */
    const char *message;
    const char *traceback; /* NULL unless a script failed */
};

enum caucus_event_type {
    CAUCUS_EVENT_STARTED,       /* a version runs; `status` is "start" or "reload" */
    CAUCUS_EVENT_REJECTED,      /* a new version did not load; `message` says why */
    CAUCUS_EVENT_STOPPED,       /* the agent is gone */
    CAUCUS_EVENT_CHOOSE_FAILED, /* the vote stays pending; `message` says why */
    CAUCUS_EVENT_VOTE,          /* `status` and `message` as in on_vote; `json` is the ballot */
    CAUCUS_EVENT_RESULT_FAILED, /* on_result will be retried; `message` says why */
    CAUCUS_EVENT_RESULT,        /* on_result has returned; `json` is the report */
};

/* A field that does not apply is NULL. The host's secrets are masked in `message`. */
struct caucus_event {
    enum caucus_event_type type;
    const char *agent;
    const char *task_id;
    const char *status;
    const char *message;
    const char *json;
};

enum caucus_state {
    CAUCUS_RUNNING,   /* the agents have started, or have all tried the scripts of a reload */
    CAUCUS_RELOADING, /* after caucus_reload */
    CAUCUS_STOPPING,  /* after caucus_stop */
};

/* Each may be NULL. They run on the loop thread of the agent concerned, so with "threads" above 1
 * several run at once; `state` runs on the first loop's. `log` and `output` also run on a thread
 * that is inside one of this header's functions. They hold up that loop, and may call only
 * caucus_stop, caucus_reload, caucus_return and caucus_fail. */
struct caucus_callbacks {
    void (*log)(void *context, const struct caucus_log_record *record);
    /* What a script's `print` wrote, with its newline. */
    void (*output)(void *context, const char *agent, const char *text, size_t length);
    void (*event)(void *context, const struct caucus_event *event);
    void (*state)(void *context, enum caucus_state state);
    void *context;
};

/* Hosts. Several can live in one process. */

struct caucus_host;

struct caucus_agent {
    const char *id;
    const char *path;     /* the script, reloaded when saved; with `source`, only its name */
    const char *source;   /* optional: the script's text */
    const char *settings; /* optional: a JSON object, laid over "set" in caucus.settings */
    const char *token;    /* optional: replaces "voting-token" for this agent */
};

/* Takes `config`, also when it fails and returns NULL. `callbacks` may be NULL. */
CAUCUS_API struct caucus_host *caucus_new(struct caucus_config *config,
                                          const struct caucus_callbacks *callbacks,
                                          struct caucus_error *error);
/* Loads the script now, and starts the agent once the host runs. From any thread. */
CAUCUS_API bool caucus_add_agent(struct caucus_host *host, const struct caucus_agent *agent,
                                 struct caucus_error *error);
/* Begins a clean stop of one agent; CAUCUS_EVENT_STOPPED follows. From any thread. */
CAUCUS_API bool caucus_remove_agent(struct caucus_host *host, const char *id,
                                    struct caucus_error *error);
/* Adds the agents of a fleet file, and follows its edits. Before the host runs. Unless "threads"
 * is set, a fleet of a thousand or more gets several loops. */
CAUCUS_API bool caucus_add_fleet(struct caucus_host *host, const char *path,
                                 struct caucus_error *error);

/* A host runs once: on the calling thread until it has stopped, or in the background. */
CAUCUS_API void caucus_run(struct caucus_host *host);
CAUCUS_API void caucus_start(struct caucus_host *host);
/* These two return at once, and are safe from any thread and from a signal handler. */
CAUCUS_API void caucus_reload(struct caucus_host *host);
CAUCUS_API void caucus_stop(struct caucus_host *host);
/* Stops a background host and waits for it first. No other thread may be using the host. No
 * callback runs after this. Accepts NULL. */
CAUCUS_API void caucus_free(struct caucus_host *host);

/* Your own Lua modules. Values cross as JSON text, so your program needs no Lua. */

/* One call by a script, which waits for the answer while the host goes on. */
struct caucus_call;

struct caucus_function {
    const char *name;
    /* `arguments` is a JSON array. It runs as the callbacks do, on the agent's loop thread. */
    void (*run)(void *context, struct caucus_call *call, const char *agent, const char *arguments);
    double timeout; /* seconds until the script gets nil, message, "timeout"; 0 for never */
};

/* Lets scripts `require(name)`. `functions` ends with a zeroed entry, and is copied. Before the
 * host runs, and before adding the agents that need it. */
CAUCUS_API bool caucus_add_module(struct caucus_host *host, const char *name,
                                  const struct caucus_function *functions, void *context,
                                  struct caucus_error *error);
/* Answer each call exactly once, with one of these, which frees it: inside `run`, or later from any
 * thread. An answer that comes after a timeout, a stop or even caucus_free is safely dropped.
 * The script gets the value of `json` (nothing for NULL), or nil, message, code. */
CAUCUS_API void caucus_return(struct caucus_call *call, const char *json);
CAUCUS_API void caucus_fail(struct caucus_call *call, enum caucus_code code, const char *message);

/* Invites: from a quorum-rs orchestrator's single-use code to NATS credentials, with no files. */

enum caucus_redemption {
    CAUCUS_REDEEMED,
    CAUCUS_REDEEM_NOT_SENT, /* the code, URL or seed is malformed */
    CAUCUS_REDEEM_EXPIRED,
    CAUCUS_REDEEM_INVALID_CODE,
    CAUCUS_REDEEM_REVOKED,
    CAUCUS_REDEEM_REPLAYED,
    CAUCUS_REDEEM_NOT_CONFIGURED, /* the orchestrator issues no credentials */
    CAUCUS_REDEEM_UNAVAILABLE,    /* its store was away at the last attempt */
    CAUCUS_REDEEM_UNEXPECTED,     /* another HTTP status */
    CAUCUS_REDEEM_UNREACHABLE,
    CAUCUS_REDEEM_UNREADABLE, /* it said yes, but sent no credentials; the invite is spent */
};

struct caucus_invite {
    const char *code, *url;
    const char *seed;  /* optional: an existing key, in place of a new one. It is never sent. */
    unsigned attempts; /* for faults that may pass; 0 means 5 */
};

/* What the orchestrator did not issue is NULL. */
struct caucus_credentials {
    char *creds; /* the text of a NATS credentials file */
    char *seed, *nats_url, *agent_id;
    char *token; /* an operator's */
};

/* Blocks until it is done. Borrows `config`, for "ca-file" and "proxy". */
CAUCUS_API enum caucus_redemption caucus_redeem(const struct caucus_config *config,
                                                const struct caucus_invite *invite,
                                                struct caucus_credentials *credentials,
                                                struct caucus_error *error);
/* Wipes and frees the strings. */
CAUCUS_API void caucus_credentials_clear(struct caucus_credentials *credentials);

#ifdef __cplusplus
}
#endif

#endif
