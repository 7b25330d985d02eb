/* nats_login.h: how a NATS client introduces itself. */
#pragma once

#include "core/config.h"

/* Appends the CONNECT command. `nonce` is from the server's INFO, or NULL. The credentials file is
 * read each time, so that a renewed one takes effect. Fails with CAUCUS_DENIED. */
bool nats_login(GString *out, struct nats_access access, const char *nonce,
                struct caucus_error *error);
