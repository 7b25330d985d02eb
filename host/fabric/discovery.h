/* discovery.h: finding agents. Each is an object with address, kind, owner, description, verified,
 * max_payload, attachments_ok, signature_required and instances, and with name, session and
 * identity if it has them. Replicas, which share an address, count as one. */
#pragma once

#include "fabric/fabric.h"

constexpr double DISCOVERY_SECONDS = 1.0;

struct discovery;
/* `result` is borrowed, and nullptr if there is an `error`. */
typedef void discovery_done(void *context, json_t *result, const struct caucus_error *error);

/* Listens for `seconds`. With no `target`, the result is an array in the order of the addresses.
 * Otherwise it is the agent at that address, as soon as that answers, or else the only one of that
 * kind; failing that, CAUCUS_NOT_FOUND or CAUCUS_DUPLICATE.
 *
 * An agent outside ADDRESS_PREFIX is found only by its address, or a stranger could choose where we
 * publish. `done` runs once, later, and the handle is valid until then. */
struct discovery *discovery_start(struct fabric *fabric, const char *target, double seconds,
                                  discovery_done *done, void *context);
/* `done` does not run. Accepts nullptr. */
void discovery_cancel(struct discovery *discovery);
