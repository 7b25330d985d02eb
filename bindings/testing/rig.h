/* rig.h: one agent on a host whose time and network belong to a spec.
 *
 * The spec's Lua state is not a script's, and the two share only JSON and text. Spec code never
 * runs inside the loop: when the rig needs it to answer a request, rig_run returns. */
#pragma once

#include "core/agent.h"
#include "net/http_stand_in.h"

#define RIG_SERVICE "http://voting.test"

struct exchange;

struct rig {
    struct caucus_config *config; /* nullptr once the host has it */
    struct caucus_host *host;
    struct worker *worker;
    char *path, *id;
    json_t *settings;

    GString *log, *output;
    struct http_stand_in stand_in;
    GQueue unanswered; /* of struct exchange */
    unsigned spins;    /* turns of the loop since the script last waited for time to pass */

    /* The handler's call that the spec waits for, and how it ended. */
    struct call *call;
    bool choosing;
    json_t *value; /* nullptr for nil, or an abstention */
    struct caucus_error error;
    json_t *invitation; /* the latest */

    /* For the spec's side, where any Lua call may longjmp. */
    GString *scratch;
    json_t *borrowed; /* an array of what the current method was given */
    bool in_stub;
};

/* For a zeroed rig. Set `config`, `path`, `id` and `settings`, and then open it. */
void rig_init(struct rig *rig);
bool rig_open(struct rig *rig, double wall, struct caucus_error *error);
/* Does nothing the second time. */
void rig_clear(struct rig *rig);

/* The agent, loaded afresh if it has been stopped. */
struct agent *rig_agent(struct rig *rig, struct caucus_error *error);

/* These begin a call, in place of any earlier one, which goes on unheard. */
void rig_call(struct rig *rig, struct agent *agent, const struct call_request *request);
/* Takes `invitation`. The call's value will be the ballot. */
bool rig_invite(struct rig *rig, struct agent *agent, json_t *invitation,
                struct caucus_error *error);

enum goal { GOAL_TIME, GOAL_CALL_ENDED, GOAL_AGENT_GONE };

/* Runs the loop, skipping the time in which nothing happens, until the goal or the steady time
 * `limit`. Returns nullptr then; or earlier, a request to answer before running on. */
struct exchange *rig_run(struct rig *rig, enum goal goal, double limit);

/* exchange.c: a request that the script has made. It lasts at least until the next rig_run. */

struct stubbed_reply {
    double delay;
    bool unreachable;
    int status;
    const char *const *headers; /* optional: name, value, ..., nullptr */
    const char *body;
    size_t body_length;
};

void exchanges_init(struct rig *rig);
const struct http_packet *exchange_request(const struct exchange *exchange);
/* Copies `reply`. */
void exchange_answer(struct exchange *exchange, const struct stubbed_reply *reply);
