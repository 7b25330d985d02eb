/* redis_parser.h: turns Redis's bytes into replies, in linear time and bounded memory. */
#pragma once

#include <hiredis/hiredis.h>

#include "caucus.h"

struct redis_parser;

/* A string longer than `string_limit` (8 KiB or more) is passed over, and a nil stands in its
 * place. */
struct redis_parser *redis_parser_new(size_t string_limit);
/* Accepts nullptr. */
void redis_parser_free(struct redis_parser *parser);

/* `reply` is borrowed. Returns false, with `error` set, to stop the parsing. */
typedef bool redis_visitor(void *context, const redisReply *reply, struct caucus_error *error);

/* Visits each reply that `data` completes. After a failure the parser can only be freed. */
bool redis_parse(struct redis_parser *parser, const char *data, size_t length, redis_visitor *visit,
                 void *context, struct caucus_error *error);
