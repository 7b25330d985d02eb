/* parts.h: state that a capability or a binding hangs on a worker or an agent. A part is created at
 * its first use, so what a script never uses costs nothing. */
#pragma once

#include <glib.h>

/* Its address is the key. */
struct part_type {
    void *(*create)(void *owner);
    void (*destroy)(void *part);
};

/* Zero it to begin. */
struct parts {
    struct part *newest;
};

/* nullptr if it was never created. */
void *parts_find(const struct parts *parts, const struct part_type *type);
void *parts_get(struct parts *parts, const struct part_type *type, void *owner);
/* Newest first, so a part may use those that it got while being created. */
void parts_clear(struct parts *parts);
