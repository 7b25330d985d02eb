/* systemd.h: tells the service manager, if there is one, what the host is doing. */
#pragma once

#include "caucus.h"

/* A `state` callback. Does nothing unless NOTIFY_SOCKET is set. */
void systemd_notify(void *context, enum caucus_state state);
