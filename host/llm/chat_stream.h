/* chat_stream.h: puts a streamed chat completion, which comes as server-sent events, back together
 * into the reply that an unstreamed request gets. No I/O. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "caucus.h"

struct chat_stream;

/* `room` is for json_parse_within. */
struct chat_stream *chat_stream_new(size_t room);
/* Accepts nullptr. */
void chat_stream_free(struct chat_stream *stream);

/* Takes the body in pieces of any size. */
void chat_stream_feed(struct chat_stream *stream, const char *data, size_t length);
/* The answer's text so far. Borrowed. */
const GString *chat_stream_text(const struct chat_stream *stream);
/* Once the body has ended. The caller owns the result. nullptr if the stream was cut or garbled, or
 * carried an error. */
json_t *chat_stream_finish(struct chat_stream *stream, struct caucus_error *error);

/* The words of an error reply or event, or nullptr. Accepts any `body`. */
const char *chat_error_message(const json_t *body);
