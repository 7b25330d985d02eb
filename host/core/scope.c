#include "core/scope.h"

#include <glib.h>

struct scope {
    unsigned references;
    struct scope *outer;
    const void *key;
    max_align_t value[];
};

void *scope_set(struct scope **scope, const void *key, size_t size)
{
    struct scope *old = *scope, *inner = g_malloc0(sizeof *inner + size);
    inner->references = 1;
    inner->key = key;
    /* So that setting one key again and again does not grow a chain. */
    inner->outer = scope_ref(old && old->key == key ? old->outer : old);
    scope_unref(old);
    *scope = inner;
    return inner->value;
}

void *scope_get(struct scope *scope, const void *key)
{
    while (scope && scope->key != key)
        scope = scope->outer;
    return scope ? scope->value : nullptr;
}

struct scope *scope_ref(struct scope *scope)
{
    if (scope)
        scope->references++;
    return scope;
}

void scope_unref(struct scope *scope)
{
    while (scope && --scope->references == 0) {
        struct scope *outer = scope->outer;
        g_free(scope);
        scope = outer;
    }
}
