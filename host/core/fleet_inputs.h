/* fleet_inputs.h: what one run of a fleet file has read, and which of it went to the agents. */
#pragma once

#include "core/secrets.h"

struct fleet_inputs;

struct fleet_inputs *fleet_inputs_new();
void fleet_inputs_free(struct fleet_inputs *inputs);

void fleet_inputs_note_variable(struct fleet_inputs *inputs, const char *name, const char *value);
void fleet_inputs_note_file(struct fleet_inputs *inputs, const char *path);
/* Adds the tokens of `list`, which is unchecked, and each variable that went into a token or a
 * setting. One that only steered the file stays open to the scripts. */
void fleet_inputs_conceal(struct fleet_inputs *inputs, json_t *list, struct secrets *secrets);

/* Appends the strings among the values of `settings`, which may be nullptr. They are borrowed. */
void fleet_list_strings(json_t *settings, GPtrArray *strings);
