/* A task's voters and status are in one collection and its options in another, and a filter cannot
 * name an option whose id has a dot. So this asks for tasks by time, and picks out ours here. */
#include "voting/lookup.h"

#include <math.h>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "voting/records.h"

#define TASKS "social_task_core_data"
#define SPECS "social_choice_subject_spec"

/* For clocks that disagree, and for the time it takes to notice a silent bus. */
enum { MARGIN_SECONDS = 5 * MINUTE };
enum { SPECS_PER_QUERY = 200 };

struct lookup {
    struct account *account;
    void (*done)(void *context, const struct caucus_error *error, bool outage);
    void *context;
    struct request *request;

    json_t *open; /* the open tasks by id, which wait for their subject specs */
    void *next;   /* the first of them that has not been asked for */

    /* Ended tasks carry their reports, so they are fetched a span of time at once. */
    double from, span;
};

static void end(struct lookup *lookup, const struct reply *reply)
{
    struct caucus_error why = {CAUCUS_BAD_REPLY, "generic-query did not answer with a list"};
    const struct caucus_error *error = !reply ? nullptr : reply->error ? reply->error : &why;
    lookup->done(lookup->context, error, reply && reply->outage);
    lookup_cancel(lookup);
}

/* Takes `filter`. */
static void ask(struct lookup *lookup, const char *collection, json_t *filter,
                void (*replied)(void *context, const struct reply *reply))
{
    g_autofree char *body = json_to_text(filter);
    json_decref(filter);
    struct question question = {ROUTE_QUERY, collection, .body = body};
    lookup->request = client_send(&lookup->account->client, &question, replied, lookup, nullptr);
}

/* Ends the lookup unless the reply is a list. */
static bool listed(struct lookup *lookup, const struct reply *reply)
{
    lookup->request = nullptr;
    if (!reply->error && json_is_array(reply->body))
        return true;
    end(lookup, reply);
    return false;
}

/* The account's listening voters that are voters or options of the task. */
static GHashTable *involved(const struct lookup *lookup, const json_t *task, json_t *spec)
{
    GHashTable *voters = g_hash_table_new(nullptr, nullptr);
    GHashTable *listeners = lookup->account->listeners;
    const json_t *ids = json_object_get(task, "org_ids");
    json_t *options = json_object_get(spec, "voting_options_map");
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (json_is_string(json_array_get(ids, i)))
            g_hash_table_add(
                voters, g_hash_table_lookup(listeners, json_string_value(json_array_get(ids, i))));
    for (void *at = json_object_iter(options); at; at = json_object_iter_next(options, at))
        g_hash_table_add(voters, g_hash_table_lookup(listeners, json_object_iter_key(at)));
    g_hash_table_remove(voters, nullptr);
    return voters;
}

/* Tasks that have ended */

static double missed_since(const struct voter *voter)
{
    /* Further back, pruning may have forgotten what was delivered. */
    double remembered = clock_wall() - RETENTION_SECONDS + DAY;
    if (!voter->elections)
        return clock_wall();
    return fmax(fmax(voter->heard_until - MARGIN_SECONDS, voter->first_run), remembered);
}

static void hand_over_ended(const struct lookup *lookup, const json_t *task)
{
    const char *task_id = json_text_at(task, "social_task_id");
    const json_t *report = json_object_get(task, "report_json");
    const char *evaluated = json_text_at(report, "evaluated_at");
    double ended;
    if (!text_is_id(task_id) || !evaluated || !clock_parse(evaluated, &ended))
        return;
    g_autoptr(GHashTable) voters = involved(lookup, task, json_object_get(report, "subject_spec"));
    GHashTableIter each;
    g_hash_table_iter_init(&each, voters);
    for (void *voter; g_hash_table_iter_next(&each, &voter, nullptr);) {
        struct election *election = nullptr;
        struct caucus_error why;
        if (ended >= missed_since(voter) && !voter_election(voter, task_id, &election, &why))
            inbox_note_drop(lookup->account->station, 1, why.message);
        if (election)
            election_tell(election, NEWS_WATCH);
    }
}

static void ask_for_ended(struct lookup *lookup);

static void on_ended(void *context, const struct reply *reply)
{
    struct lookup *lookup = context;
    double left = clock_wall() - lookup->from;
    if (reply->error && reply->error->code == CAUCUS_TOO_LARGE && fmin(lookup->span, left) > 1) {
        lookup->span = fmin(lookup->span, left) / 4;
        ask_for_ended(lookup);
        return;
    }
    if (!listed(lookup, reply))
        return;
    for (size_t i = 0; i < json_array_size(reply->body); i++)
        hand_over_ended(lookup, json_array_get(reply->body, i));
    lookup->from += lookup->span;
    lookup->span *= 2;
    if (lookup->from < clock_wall())
        ask_for_ended(lookup);
    else
        end(lookup, nullptr);
}

static void ask_for_ended(struct lookup *lookup)
{
    json_t *range = json_pack("{s:s}", "$gte", clock_format(lookup->from).text);
    if (isfinite(lookup->span))
        json_object_set_new(range, "$lt",
                            json_string(clock_format(lookup->from + lookup->span).text));
    ask(lookup, TASKS,
        json_pack("{s:s, s:o}", "status", "complete", "report_json.evaluated_at", range), on_ended);
}

/* Open tasks */

static void hand_over_open(const struct lookup *lookup, json_t *spec)
{
    const char *task_id = json_text_at(spec, "social_task_id");
    json_t *task = task_id ? json_object_get(lookup->open, task_id) : nullptr;
    g_autoptr(GHashTable) voters = involved(lookup, task, spec);
    if (!task || g_hash_table_size(voters) == 0)
        return;
    json_auto_t *invitation = notice_make_invitation(spec, json_object_get(task, "custom_data"));
    g_autoptr(GString) text = g_string_new(nullptr);
    json_write(text, invitation);
    GHashTableIter each;
    g_hash_table_iter_init(&each, voters);
    for (void *voter; g_hash_table_iter_next(&each, &voter, nullptr);)
        inbox_put(voter, text->str, text->len);
}

static void ask_for_specs(struct lookup *lookup);

static void on_specs(void *context, const struct reply *reply)
{
    struct lookup *lookup = context;
    if (!listed(lookup, reply))
        return;
    for (size_t i = 0; i < json_array_size(reply->body); i++)
        hand_over_open(lookup, json_array_get(reply->body, i));
    ask_for_specs(lookup);
}

static void ask_for_specs(struct lookup *lookup)
{
    if (!lookup->next) {
        ask_for_ended(lookup);
        return;
    }
    json_t *ids = json_array();
    for (; lookup->next && json_array_size(ids) < SPECS_PER_QUERY;
         lookup->next = json_object_iter_next(lookup->open, lookup->next))
        json_array_append_new(ids, json_string(json_object_iter_key(lookup->next)));
    ask(lookup, SPECS, json_pack("{s:{s:o}}", "social_task_id", "$in", ids), on_specs);
}

static void on_open(void *context, const struct reply *reply)
{
    struct lookup *lookup = context;
    if (!listed(lookup, reply))
        return;
    for (size_t i = 0; i < json_array_size(reply->body); i++) {
        json_t *task = json_array_get(reply->body, i);
        if (text_is_id(json_text_at(task, "social_task_id")))
            json_object_set(lookup->open, json_text_at(task, "social_task_id"), task);
    }
    lookup->next = json_object_iter(lookup->open);
    ask_for_specs(lookup);
}

struct lookup *lookup_start(struct account *account,
                            void (*done)(void *context, const struct caucus_error *error,
                                         bool outage),
                            void *context)
{
    struct lookup *lookup = g_new(struct lookup, 1);
    *lookup = (struct lookup){
        account, done, context, .open = json_object(), .from = clock_wall(), .span = INFINITY};
    GHashTableIter voters;
    g_hash_table_iter_init(&voters, account->listeners);
    for (void *voter; g_hash_table_iter_next(&voters, nullptr, &voter);)
        lookup->from = fmin(lookup->from, missed_since(voter));

    /* Only our own service records when a task really started. */
    struct timestamp since = clock_format(clock_wall() - DAY);
    ask(lookup, TASKS,
        json_pack("{s:s, s:[{s:{s:s}}, {s:{s:s}}, {s:{s:s}}]}", "status", "started", "$or",
                  "scheduled_time", "$gte", since.text, "creation_time", "$gte", since.text,
                  "started_at", "$gte", since.text),
        on_open);
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    if (!lookup)
        return;
    request_cancel(lookup->request);
    json_decref(lookup->open);
    g_free(lookup);
}
