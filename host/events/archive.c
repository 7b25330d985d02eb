#include "events/archive.h"

#include "core/json.h"
#include "core/list.h"

struct entry {
    json_t *event;
    size_t size;
    GList link;
};

static bool has_text(const json_t *event, const char *field, const char *wanted)
{
    return !wanted || g_strcmp0(json_text_at(event, field), wanted) == 0;
}

bool event_matches(const json_t *event, const struct event_filter *filter)
{
    return has_text(event, "type", filter->type) && has_text(event, "sender", filter->sender);
}

static void forget(struct archive *archive, struct entry *entry)
{
    list_remove(&archive->entries, &entry->link);
    archive->bytes -= entry->size;
    json_decref(entry->event);
    g_free(entry);
}

unsigned archive_add(struct archive *archive, json_t *event, size_t size)
{
    unsigned forgotten = 0;
    for (; archive->entries.head && (archive->entries.length >= archive->most_events ||
                                     archive->bytes + size > archive->most_bytes);
         forgotten++)
        forget(archive, list_shift(&archive->entries));

    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){.event = event, .size = size};
    list_append(&archive->entries, &entry->link, entry);
    archive->bytes += size;
    return forgotten;
}

/* From the newest back, so that to follow the archive costs only what is new. */
static GList *first_after(const struct archive *archive, json_int_t number)
{
    GList *first = nullptr;
    for (GList *link = archive->entries.tail; link; first = link, link = link->prev) {
        const struct entry *entry = link->data;
        if (json_integer_value(json_object_get(entry->event, "number")) <= number)
            break;
    }
    return first;
}

json_t *archive_read(struct archive *archive, const struct event_filter *filter, bool remove)
{
    json_t *found = json_array();
    GList *link = filter->after ? first_after(archive, filter->after) : archive->entries.head;
    while (link) {
        struct entry *entry = link->data;
        link = link->next;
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
}
