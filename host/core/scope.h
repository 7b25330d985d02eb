/* scope.h: values that belong to a call, and that whatever it spawns inherits. A scope is a counted
 * reference, for one thread; nullptr is the empty scope, so a call without values is free. */
#pragma once

#include <stddef.h>

struct scope;

/* Replaces `*scope` with one that also has a new, zeroed value for `key`, and returns that value.
 * Other holders of the old scope do not see it. `key` is any address that the caller owns. */
void *scope_set(struct scope **scope, const void *key, size_t size);
/* nullptr if there is none. All holders of the scope share the value, and may change it. */
void *scope_get(struct scope *scope, const void *key);

struct scope *scope_ref(struct scope *scope);
void scope_unref(struct scope *scope);
