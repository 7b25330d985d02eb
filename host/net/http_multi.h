/* http_multi.h: a libcurl multi handle, whose sockets and timer the loop drives. */
#pragma once

#include <curl/curl.h>

#include "core/loop.h"

struct http_multi;

/* Keeps up to `connections` alive. `finished` runs outside libcurl, and may add and remove handles
 * but not free the multi. */
struct http_multi *http_multi_new(struct loop *loop, long connections,
                                  void (*finished)(CURL *easy, CURLcode result));
/* Remove its handles first. */
void http_multi_free(struct http_multi *multi);

/* A handle for use on this multi only. The caller ends it with curl_easy_cleanup. */
CURL *http_multi_new_easy(struct http_multi *multi);
/* The transfer starts in this turn of the loop. */
void http_multi_add(struct http_multi *multi, CURL *easy);
void http_multi_remove(struct http_multi *multi, CURL *easy);
