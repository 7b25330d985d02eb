/* caller.h: what `caucus agents` and `caucus prompt` share: a connection, and safe output. */
#pragma once

#include "cli/cli.h"
#include "fabric/fabric.h"

struct caller {
    struct loop *loop;
    struct fabric *fabric;

    /* Private. */
    struct outage outage;
    struct nats *nats;
    struct nats_watcher watcher;
};

/* Connects, and calls `work`. The first attempt to connect is the only one. */
enum exit_code caller_run(struct invocation *invocation,
                          enum exit_code (*work)(struct caller *caller,
                                                 const struct invocation *invocation));
/* As discovery_start. The caller owns the result. nullptr, having said why, on failure. */
json_t *caller_discover(struct caller *caller, const char *target);
/* Says why, and returns EXIT_FAILED. */
enum exit_code caller_failure(const char *lead, const struct caucus_error *error);

/* Appends UTF-8 from a peer, with a space for each character that is invisible or a control. */
void append_blanked(GString *out, const char *text);
void append_identity(GString *out, const json_t *agent);
/* One line on stdout, with no control character left unescaped. */
enum exit_code print_peer_json(const json_t *value);
