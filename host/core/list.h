/* list.h: GQueue with the link inside its element, so that joining and leaving never allocate.
 * A zeroed GQueue is empty, and a zeroed link is in no list. */
#pragma once

#include <stddef.h>

#include <glib.h>

/* The struct of which `pointer` is the member `field`. */
#define OWNER(pointer, type, field) ((type *)(void *)((char *)(pointer) - offsetof(type, field)))

/* The body may remove the current element, and no other. */
#define LIST_EACH(link, list)                                                                      \
    for (GList * (link) = (list)->head, *following = nullptr;                                      \
         (link) && (following = (link)->next, true); (link) = following)

static inline bool list_linked(const GList *link)
{
    return link->data != nullptr;
}

/* Does nothing if the link is in the list already. */
static inline void list_append(GQueue *list, GList *link, void *element)
{
    if (list_linked(link))
        return;
    link->data = element;
    g_queue_push_tail_link(list, link);
}

/* Does nothing if the link is in no list. */
static inline void list_remove(GQueue *list, GList *link)
{
    if (!list_linked(link))
        return;
    g_queue_unlink(list, link);
    link->data = nullptr;
}

/* Removes and returns the first element, or nullptr. */
static inline void *list_shift(GQueue *list)
{
    void *element = g_queue_peek_head(list);
    if (element)
        list_remove(list, list->head);
    return element;
}
