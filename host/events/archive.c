#include "events/archive.h"

#include "core/json.h"
#include "core/list.h"
#include "core/text.h"

struct entry {
    json_t *event;
    size_t size;
    char *key;
    GList link;
};

static bool has_text(const json_t *event, const char *field, const char *wanted)
{
    return !wanted || g_strcmp0(json_text_at(event, field), wanted) == 0;
}

bool event_matches(const json_t *event, const struct event_filter *filter)
{
    return has_text(event, "type", filter->type) && has_text(event, "sender", filter->sender) &&
           (!filter->after || json_integer_value(json_object_get(event, "number")) > filter->after);
}

static void forget(struct archive *archive, struct entry *entry)
{
    list_remove(&archive->entries, &entry->link);
    archive->bytes -= entry->size;
    if (entry->key)
        g_hash_table_remove(archive->by_key, entry->key);
    json_decref(entry->event);
    g_free(entry->key);
    g_free(entry);
}

unsigned archive_add(struct archive *archive, json_t *event, size_t size, const char *key)
{
    unsigned forgotten = 0;
    for (; archive->entries.head && (archive->entries.length >= archive->most_events ||
                                     archive->bytes + size > archive->most_bytes);
         forgotten++)
        forget(archive, list_shift(&archive->entries));

    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){.event = event, .size = size, .key = g_strdup(key)};
    list_append(&archive->entries, &entry->link, entry);
    archive->bytes += size;
    if (key && !archive->by_key)
        archive->by_key = text_table_new();
    if (key)
        g_hash_table_insert(archive->by_key, entry->key, event);
    return forgotten;
}

const json_t *archive_find(const struct archive *archive, const char *key)
{
    return archive->by_key ? g_hash_table_lookup(archive->by_key, key) : NULL;
}

json_t *archive_read(struct archive *archive, const struct event_filter *filter, bool remove)
{
    json_t *found = json_array();
    LIST_EACH(link, &archive->entries) {
        struct entry *entry = link->data;
        if (!event_matches(entry->event, filter))
            continue;
        json_array_append_new(found, json_deep_copy(entry->event));
        if (remove)
            forget(archive, entry);
    }
    return found;
}

void archive_clear(struct archive *archive)
{
    while (archive->entries.head)
        forget(archive, list_shift(&archive->entries));
    g_clear_pointer(&archive->by_key, g_hash_table_destroy);
}
