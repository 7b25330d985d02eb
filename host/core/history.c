#include "core/history.h"

#include <stdarg.h>

#include "core/clock.h"

/* Cards */

static void *create_cards(void *)
{
    return json_object();
}

static void destroy_cards(void *cards)
{
    json_decref(cards);
}

static const struct part_type cards_type = {create_cards, destroy_cards};

const json_t *history_cards(const struct worker *worker)
{
    return parts_find(&worker->parts, &cards_type);
}

bool history_lacks(struct worker *worker, const char *section, const char *id, const char *fact)
{
    if (!history_kept(worker))
        return false;
    const json_t *cards = json_object_get(history_cards(worker), section);
    return !json_object_get(json_object_get(cards, id), fact);
}

void history_note(struct worker *worker, const char *section, const char *id, json_t *facts)
{
    json_auto_t *card = facts;
    if (!history_kept(worker))
        return;
    json_t *sections = worker_part(worker, &cards_type);
    if (!json_object_get(sections, section))
        json_object_set_new(sections, section, json_object());
    json_t *cards = json_object_get(sections, section);

    json_object_set_new(card, "time", json_real(clock_wall()));
    json_object_update_missing(card, json_object_get(cards, id));
    json_object_del(cards, id); /* an object keeps its order, so the first is the oldest */
    json_object_set(cards, id, card);
    if (json_object_size(cards) > HISTORY_PER_SECTION)
        json_object_del(cards, json_object_iter_key(json_object_iter(cards)));
}

/* Deeds */

static void *create_deed(void *)
{
    return g_new0(struct deed, 1);
}

static void destroy_deed(void *deed)
{
    g_free(((struct deed *)deed)->text);
    g_free(deed);
}

static const struct part_type deed_type = {create_deed, destroy_deed};

void history_note_deed(struct agent *agent, bool bad, const char *format, ...)
{
    if (!history_kept(agent->worker))
        return;
    struct deed *deed = agent_part(agent, &deed_type);
    g_free(deed->text);
    va_list arguments;
    va_start(arguments, format);
    *deed = (struct deed){g_strdup_vprintf(format, arguments), clock_wall(), bad};
    va_end(arguments);
}

const struct deed *history_deed(const struct agent *agent)
{
    return parts_find(&agent->parts, &deed_type);
}
