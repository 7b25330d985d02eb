/* context.h: what an agent is asked in a round: an action, and quorum-rs's AgentContext. */
#pragma once

#include <jansson.h>

#include "caucus.h"

enum action { PROPOSE, EVALUATE, ACTIONS };

/* As on the wire, and also the handlers' names. Ends in nullptr. */
extern const char *const action_names[];

/* False if `name`, which may be nullptr, is no action. */
bool action_parse(const char *name, enum action *action);

/* Checks the fields that the host or most scripts rely on, and spares scripts two tests: a known
 * field is never null, and a known list is never absent. Other fields stay as they are. */
bool context_prepare(json_t *context, struct caucus_error *error);

/* Of a prepared context. */
static inline json_int_t context_round(const json_t *context)
{
    return json_integer_value(json_object_get(context, "round_number"));
}
