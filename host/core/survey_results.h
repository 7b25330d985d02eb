/* survey_results.h: the other side of survey.h, for whoever takes a survey. One thread at a time
 * may use it, and it shares nothing with the workers that it has visited. */
#pragma once

#include "core/agent.h"
#include "core/survey.h"

/* What the capabilities say of one agent. */
struct findings {
    bool stuck;
    json_t *work;    /* a list of {section, id, state, reason, since, stuck}, if wanted */
    json_t *remarks; /* a list of {text, stuck}, if wanted */
};

struct survey {
    json_t *metrics;     /* by name: {type, help, label, values}; or {type, help, buckets, sum} */
    json_t *connections; /* by name and address: {name, address, problem, essential} */
    json_t *sections;    /* by section, then id: history's facts, `since`, and `states` */
    unsigned starting;   /* agents whose first version has not started */

    /* Private. */
    struct log *log;
    bool wants_work;
    const struct agent *agent; /* being described */
    struct findings *findings;
};

void survey_init(struct survey *survey, struct log *log, bool wants_work);
void survey_clear(struct survey *survey);

/* Metrics and connections, in a time that does not grow with the number of agents. */
void survey_worker(struct survey *survey, struct worker *worker);
void survey_history(struct survey *survey, const struct worker *worker);
/* Without lists in `findings`, adds the agent's work to the cards. With them, fills those. */
void survey_agent(struct survey *survey, struct agent *agent, struct findings *findings);

/* Text from anywhere, with secrets masked and cut short for display. nullptr gives JSON null. */
json_t *survey_text(const struct survey *survey, const char *text);
