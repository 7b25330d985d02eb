/* tokens.h: who holds which bearer token. */
#pragma once

#include "core/log.h"
#include "core/loop.h"

struct tokens;

/* Each line is a subject's id, then its token. A failure names the line, and never quotes it.
 * The file is read again whenever it changes. Borrows `path`. */
struct tokens *tokens_open(struct loop *loop, struct log *log, const char *path,
                           struct caucus_error *error);
/* Accepts nullptr. */
void tokens_free(struct tokens *tokens);

/* The subject whose token is `given`, or nullptr. It lasts as long as `tokens`. Accepts nullptr. */
const char *tokens_bearer(const struct tokens *tokens, const char *given);
/* Whether `signature` is the HMAC-SHA256 of `text` under the subject's token, in hexadecimal. */
bool tokens_signed(const struct tokens *tokens, const char *subject, const char *text,
                   const char *signature);
