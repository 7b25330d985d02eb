/* envelope.h: a prompt or an answer on the wire, and the files that go with either. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "caucus.h"

/* Something to say, as JSON text. */
struct content {
    const char *text;        /* a string */
    const char *attachments; /* an array, or nullptr */
};

/* An object with a `prompt` that is not empty, and any `attachments` as attachments_decode leaves
 * them. The caller owns it. nullptr, with CAUCUS_INVALID, if the payload is malformed. */
json_t *envelope_read(const char *data, size_t length, struct caucus_error *error);

/* Appends `"KEY":text` and any `,"attachments":[...]`. */
void content_append(GString *out, const char *key, struct content content);

/* Whether `name` stays in the folder that it is put in. Accepts nullptr. */
bool is_attachment_name(const char *name);
/* Appends one element of such an array. `name` is UTF-8. */
void attachment_append(GString *out, const char *name, const void *data, size_t length);
/* Checks the `attachments` of `holder`, if it has any, and replaces each `content` with its bytes.
 * Those need not be UTF-8, so `holder` is then fit only for a script. */
bool attachments_decode(json_t *holder, struct caucus_error *error);
