#include "core/survey_results.h"

#include <math.h>
#include <string.h>

#include "core/capability.h"
#include "core/history.h"
#include "core/host.h"
#include "core/json.h"

/* Past the first, only stuck work gets a card. */
enum { MAX_CARDS = 60, MAX_CARDS_WITH_STUCK = 120, MAX_TEXT_BYTES = 600 };

json_t *survey_text(const struct survey *survey, const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *masked = log_mask(survey->log, text);
    if (strlen(masked) > MAX_TEXT_BYTES)
        g_strlcpy(masked + MAX_TEXT_BYTES - 3, "...", sizeof "...");
    return json_lossy_string(masked);
}

/* The object at `key`, made if need be. */
static json_t *child(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static void add_to(json_t *object, const char *key, uint64_t amount)
{
    json_int_t sum = json_integer_value(json_object_get(object, key)) + (json_int_t)amount;
    json_object_set_new(object, key, json_integer(sum));
}

/* Metrics */

const struct metric metric_handler_failures = {"caucus_handler_failures_total", "Failed calls",
                                               "handler"};
const struct metric metric_drops = {"caucus_messages_dropped_total", "Messages dropped", "kind"};

static json_t *family(struct survey *survey, const struct metric *metric, const char *type)
{
    json_t *entry = child(survey->metrics, metric->name);
    if (json_object_size(entry) == 0)
        json_object_update_new(entry, json_pack("{s:s, s:s, s:s*}", "type", type, "help",
                                                metric->help, "label", metric->label));
    return entry;
}

void survey_counter(struct survey *survey, const struct metric *metric, const char *which,
                    uint64_t count)
{
    add_to(child(family(survey, metric, "counter"), "values"), which ? which : "", count);
}

void survey_gauge(struct survey *survey, const struct metric *metric, const char *which,
                  uint64_t level)
{
    add_to(child(family(survey, metric, "gauge"), "values"), which ? which : "", level);
}

static void *no_failures(void *worker)
{
    json_t *failures = json_object();
    for (const char **name = ((struct worker *)worker)->host->handlers; *name; name++)
        add_to(failures, *name, 0);
    return failures;
}

static void free_failures(void *failures)
{
    json_decref(failures);
}

/* A worker's counts, by handler. */
static const struct part_type failures_type = {no_failures, free_failures};

void survey_note_failure(struct worker *worker, const char *handler)
{
    add_to(worker_part(worker, &failures_type), handler, 1);
}

const double histogram_bounds[HISTOGRAM_BUCKETS] = {
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300, 3600, INFINITY};

void histogram_add(struct histogram *histogram, double seconds)
{
    unsigned bucket = 0;
    while (seconds > histogram_bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += MAX(seconds, 0); /* the wall clock can go back */
}

void survey_histogram(struct survey *survey, const struct metric *metric,
                      const struct histogram *histogram)
{
    json_t *entry = family(survey, metric, "histogram");
    uint64_t so_far = 0;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";
        if (isfinite(histogram_bounds[i]))
            g_ascii_formatd(bound, sizeof bound, "%g", histogram_bounds[i]);
        so_far += histogram->counts[i];
        add_to(child(entry, "buckets"), bound, so_far);
    }
    double sum = json_real_value(json_object_get(entry, "sum")) + histogram->sum;
    json_object_set_new(entry, "sum", json_real(sum));
}

/* Connections */

void survey_connection(struct survey *survey, const struct link_state *state)
{
    g_autofree char *words = g_strjoin(" ", state->name, state->address, nullptr);
    g_autofree char *key = g_utf8_make_valid(words, -1);
    if (json_object_get(survey->connections, key) && !state->problem)
        return;
    json_object_set_new(survey->connections, key,
                        json_pack("{s:s, s:o, s:o, s:b}", "name", state->name, "address",
                                  json_lossy_string(state->address), "problem",
                                  survey_text(survey, state->problem), "essential",
                                  state->essential));
}

/* Work */

bool survey_wants_work(const struct survey *survey)
{
    return survey->wants_work;
}

/* Each state of a card counts its agents, and keeps the first as an example. */
static void add_to_card(struct survey *survey, const struct work *work)
{
    json_t *cards = child(survey->sections, work->section);
    size_t room = work->stuck ? MAX_CARDS_WITH_STUCK : MAX_CARDS;
    if (json_object_size(cards) >= room && !json_object_get(cards, work->id))
        return;
    json_t *card = child(cards, work->id);
    json_t *state = child(child(card, "states"), work->state);
    if (json_object_size(state) == 0) {
        json_object_set_new(card, "since", json_real(work->since));
        json_object_update_new(state,
                               json_pack("{s:s*, s:o, s:b}", "agent",
                                         survey->agent ? survey->agent->id : nullptr, "reason",
                                         survey_text(survey, work->reason), "stuck", work->stuck));
    }
    add_to(state, "count", 1);
}

void survey_work(struct survey *survey, const struct work *work)
{
    struct findings *findings = survey->findings;
    if (findings)
        findings->stuck |= work->stuck;
    if (!findings || !findings->work)
        add_to_card(survey, work);
    else
        json_array_append_new(findings->work,
                              json_pack("{s:s, s:s, s:s, s:o, s:f, s:b}", "section", work->section,
                                        "id", work->id, "state", work->state, "reason",
                                        survey_text(survey, work->reason), "since", work->since,
                                        "stuck", work->stuck));
}

void survey_remark(struct survey *survey, const char *remark, bool stuck)
{
    survey->findings->stuck |= stuck;
    if (survey->findings->remarks)
        json_array_append_new(survey->findings->remarks,
                              json_pack("{s:s, s:b}", "text", remark, "stuck", stuck));
}

/* Taking a survey */

void survey_agent(struct survey *survey, struct agent *agent, struct findings *findings)
{
    survey->agent = agent;
    survey->findings = findings;
    for (const struct capability *const *each = capabilities; *each && !agent->bare; each++)
        if ((*each)->describe_agent)
            (*each)->describe_agent(agent, survey);
    survey->agent = nullptr;
    survey->findings = nullptr;
}

void survey_worker(struct survey *survey, struct worker *worker)
{
    static const struct metric agents = {"caucus_agents", .help = "Agents"};
    static const struct metric outdated = {"caucus_agents_outdated",
                                           .help = "Agents whose newest script did not load"};
    static const struct metric reloads = {"caucus_reloads_total", "Reloads", "outcome"};
    survey->starting += worker->counts.starting;
    survey_gauge(survey, &agents, nullptr, g_hash_table_size(worker->by_id));
    survey_gauge(survey, &outdated, nullptr, worker->counts.outdated);
    survey_counter(survey, &reloads, "accepted", worker->counts.reloads);
    survey_counter(survey, &reloads, "rejected", worker->counts.rejections);
    const char *handler;
    json_t *count;
    json_object_foreach(worker_part(worker, &failures_type), handler, count)
        survey_counter(survey, &metric_handler_failures, handler,
                       (uint64_t)json_integer_value(count));

    for (const struct capability *const *each = capabilities; *each; each++)
        if ((*each)->describe)
            (*each)->describe(worker, survey);
    LIST_EACH(link, &worker->residents) {
        struct resident *resident = link->data;
        if (resident->describe)
            resident->describe(resident, survey);
    }
}

void survey_history(struct survey *survey, const struct worker *worker)
{
    json_auto_t *sections = json_deep_copy(history_cards(worker));
    if (sections)
        json_object_update_recursive(survey->sections, sections);
}

void survey_init(struct survey *survey, struct log *log, bool wants_work)
{
    *survey = (struct survey){json_object(), json_object(), json_object(), .log = log,
                              .wants_work = wants_work};
}

void survey_clear(struct survey *survey)
{
    json_decref(survey->metrics);
    json_decref(survey->connections);
    json_decref(survey->sections);
}
