/* survey.h: how a capability or a resident tells its state to the status server, with neither
 * knowing the other. A survey visits each worker in turn, on that worker's thread, and calls the
 * `describe` hooks; they answer with the functions below, which copy what they are given.
 *
 * Count in plain integers of your worker's part, and report them here: workers are added up.
 * What would have to be kept only for the page goes through history.h. */
#pragma once

#include <stdint.h>

#include <glib.h>

#include "caucus.h"

struct survey;
struct worker;

/* Metrics. Report a zero too, so that the series exists from the start. */

struct metric {
    const char *name;  /* for Prometheus, such as "caucus_votes_total" */
    const char *help;  /* the page shows it too */
    const char *label; /* optional, such as "outcome" */
};

/* For any capability to add to, by handler and by kind of message. */
extern const struct metric metric_handler_failures, metric_drops;

/* `which` is the label's value: a plain word of yours, or nullptr for a metric with no label. */
void survey_counter(struct survey *survey, const struct metric *metric, const char *which,
                    uint64_t count);
void survey_gauge(struct survey *survey, const struct metric *metric, const char *which,
                  uint64_t level);

/* Adds a call that failed to metric_handler_failures. On the worker's thread. */
void survey_note_failure(struct worker *worker, const char *handler);

enum { HISTOGRAM_BUCKETS = 14 };

/* Of durations. Zero it. */
struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS];
    double sum;
};

/* In seconds; the last is infinite. */
extern const double histogram_bounds[HISTOGRAM_BUCKETS];

void histogram_add(struct histogram *histogram, double seconds);
void survey_histogram(struct survey *survey, const struct metric *metric,
                      const struct histogram *histogram);

/* Connections. The workers' connections of one name and address are shown as one. */

struct link_state {
    const char *name;    /* such as "Redis" */
    const char *address; /* with no credentials */
    const char *problem; /* nullptr while all is well */
    bool essential;      /* /readyz fails while it has a problem */
};

void survey_connection(struct survey *survey, const struct link_state *state);

/* Unfinished work, such as an election. The page has a card for each section and id, which counts
 * the agents in each state and adds what history.h knows of it. */

/* Describe no more than this for one agent, the stuck ones first. */
enum { MAX_WORK_PER_AGENT = 8 };

struct work {
    const char *section; /* a heading, such as "Elections" */
    const char *id;
    const char *state;  /* a few fixed words, such as "waiting for the result" */
    const char *reason; /* optional: the error behind that state, or a detail */
    double since;       /* wall clock */
    bool stuck;         /* it needs someone's attention */
};

/* False when only metrics and connections are wanted, so that `describe` can skip its walk. */
bool survey_wants_work(const struct survey *survey);
void survey_work(struct survey *survey, const struct work *work);
/* From describe_agent: a short, static sentence on what the agent is ready for or lacks. */
void survey_remark(struct survey *survey, const char *remark, bool stuck);
