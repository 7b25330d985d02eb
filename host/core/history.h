/* history.h: the recent past, for the status page. Without --status nothing is kept, and each of
 * these returns at once. All on the worker's thread. */
#pragma once

#include "core/agent.h"

enum { HISTORY_PER_SECTION = 30 };

/* Ask before making anything only to note it. */
static inline bool history_kept(const struct worker *worker)
{
    return worker->config->status_address != nullptr;
}

/* Adds `facts`, which it takes, to the card of `section` and `id` (see struct work). The page
 * knows "title", "state" (a word for work that nothing else describes), "outcome" (a few words,
 * which mark it as finished), "bars" (a list of {label, value, won}), "caption" (what the bars
 * measure) and "events" (a list of short sentences). The oldest cards are forgotten. */
void history_note(struct worker *worker, const char *section, const char *id, json_t *facts);
/* Whether that card lacks `fact`, so that a crowd of agents works it out only once. */
bool history_lacks(struct worker *worker, const char *section, const char *id, const char *fact);
/* Cards by id, by section; nullptr if there are none. Borrowed. */
const json_t *history_cards(const struct worker *worker);

/* The last thing of note that an agent did. */
struct deed {
    char *text;
    double time; /* wall clock */
    bool bad;    /* it needs someone's attention */
};

void history_note_deed(struct agent *agent, bool bad, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* nullptr if there is none. */
const struct deed *history_deed(const struct agent *agent);
