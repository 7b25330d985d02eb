/* secrets.h: the variables and files that are kept from scripts: the host's own, and those that a
 * fleet file makes its agents' tokens and settings from. Safe from any thread. */
#pragma once

#include <glib.h>
#include <jansson.h>

struct agent;
struct secrets;

struct secrets *secrets_new();
void secrets_free(struct secrets *secrets);

/* What is added stays, since an agent that has left may come back. */

/* Accepts nullptr. */
void secrets_add_token(struct secrets *secrets, const char *token);
void secrets_add_variable(struct secrets *secrets, const char *name);
void secrets_add_file(struct secrets *secrets, const char *path);

/* The variable as the agent's script may see it: nullptr if it is unset or kept from it. */
const char *secrets_getenv(const struct agent *agent, const char *name);
/* All such variables, as NAME=value. The caller ends it with g_strfreev. */
char **secrets_environment(const struct agent *agent);
/* Why the agent's script may not read the file at `path`, or nullptr if no secret is in the way. */
const char *secrets_bar_file(const struct agent *agent, const char *path);
