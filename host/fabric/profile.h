/* profile.h: how an agent presents itself, from the settings whose names start with "fabric_". */
#pragma once

#include "core/agent.h"

struct profile {
    char *kind, *owner, *name, *description;
    char *address, *status_subject, *heartbeat_subject;
    bool wants_signatures, takes_attachments;
    double heartbeat; /* seconds */
};

/* Fails with CAUCUS_INVALID, naming the setting. Either way, end with profile_clear. */
bool profile_read(struct profile *profile, const struct agent *agent, struct caucus_error *error);
void profile_clear(struct profile *profile);
