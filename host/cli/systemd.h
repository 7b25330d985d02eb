/* systemd.h: tells the service manager, if there is one, what the host is doing. */
#pragma once

#include "caucus.h"

/* Does nothing unless NOTIFY_SOCKET is set. */
void systemd_notify(enum caucus_state state);
