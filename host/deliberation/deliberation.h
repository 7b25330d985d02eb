/* deliberation.h: agents that propose and evaluate for a quorum-rs orchestrator. */
#pragma once

#include "core/capability.h"

extern const struct capability deliberation_capability;
