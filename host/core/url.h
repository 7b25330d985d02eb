/* url.h: a server's address, with its credentials held apart so that the rest is safe to log. */
#pragma once

#include "caucus.h"

struct url {
    char *scheme;   /* lower case */
    char *host;     /* an IPv6 address has no brackets */
    int port;       /* -1 if not given */
    char *user;     /* decoded, or nullptr */
    char *password; /* decoded, or nullptr */
    char *basic;    /* those two as HTTP's basic authentication sends them, or nullptr */
    char *path; /* decoded, less its first and trailing slashes; nullptr if that leaves nothing */
    char *text; /* the whole, less credentials and trailing slashes */
};

/* `schemes` ends in nullptr. A message never quotes `text`, which may hold a password. */
struct url *url_parse(const char *text, const char *const *schemes, struct caucus_error *error);
/* Accepts nullptr. */
void url_free(struct url *url);
