/* status.h: the status server, which a host has if its "status" setting names an address. */
#pragma once

#include "core/capability.h"

extern const struct capability status_capability;
