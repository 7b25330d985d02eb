#include "core/parts.h"

struct part {
    const struct part_type *type;
    void *value;
    struct part *older;
};

void *parts_find(const struct parts *parts, const struct part_type *type)
{
    for (const struct part *part = parts->newest; part; part = part->older)
        if (part->type == type)
            return part->value;
    return nullptr;
}

void *parts_get(struct parts *parts, const struct part_type *type, void *owner)
{
    void *value = parts_find(parts, type);
    if (value)
        return value;
    value = type->create(owner);
    struct part *part = g_new(struct part, 1);
    *part = (struct part){type, value, parts->newest};
    parts->newest = part;
    return value;
}

void parts_clear(struct parts *parts)
{
    for (struct part *part; (part = parts->newest);) {
        parts->newest = part->older;
        part->type->destroy(part->value);
        g_free(part);
    }
}
