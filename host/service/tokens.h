/* tokens.h: who holds which bearer token. */
#pragma once

#include "caucus.h"

struct tokens;

/* Each line is a subject's id, then its token. A failure names the line, and never quotes it. */
struct tokens *tokens_read(const char *path, struct caucus_error *error);
/* Accepts NULL. */
void tokens_free(struct tokens *tokens);

/* The subject whose token is `given`, or NULL. Accepts NULL as that. */
const char *tokens_bearer(const struct tokens *tokens, const char *given);
/* Whether `signature` is the HMAC-SHA256 of `text` under the subject's token, in hexadecimal. */
bool tokens_signed(const struct tokens *tokens, const char *subject, const char *text,
                   const char *signature);
