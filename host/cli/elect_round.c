#include "cli/elect_round.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "cli/console.h"
#include "cli/report_view.h"
#include "core/bounds.h"
#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "core/text.h"
#include "service/forms.h"
#include "service/service.h"
#include "service/terms.h"
#include "voting/notice.h"
#include "voting/voting.h"

enum { MAX_COMPLAINTS = 10, MAX_CONNECTIONS = 4096, IDLE_SECONDS = 3600 };
/* How long a lost election waits to hear what the other peers have to say. */
constexpr double LAST_WORDS_SECONDS = 0.5;

struct round {
    const struct invocation *invocation;
    void (*over)(void *context, enum exit_code code);
    void *context;
    struct worker *worker;
    GPtrArray *addresses;
    struct service_settings settings;
    struct service *service;
    struct elect_plan plan;
    struct terms terms;
    char *task_id;
    struct caucus_error *refusal; /* while round_begin runs */
    bool begun;

    GHashTable *undecided; /* the peers that may yet vote */
    GHashTable *awaited;   /* those whose on_result has yet to return */
    unsigned qualified, cast, complaints;
    bool reported, failed, ended;
    struct timer patience;
};

static void complain(struct round *round, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void complain(struct round *round, const char *format, ...)
{
    struct caucus_error complaint = {CAUCUS_FAILED, "other peers have trouble too"};
    va_list arguments;
    va_start(arguments, format);
    if (round->complaints < MAX_COMPLAINTS)
        g_vsnprintf(complaint.message, sizeof complaint.message, format, arguments);
    va_end(arguments);
    if (round->complaints++ <= MAX_COMPLAINTS)
        cli_failure(&complaint);
}

static void end(struct timer *timer)
{
    struct round *round = OWNER(timer, struct round, patience);
    struct caucus_config *config = round->worker->host->config;
    if (!round->reported)
        cli_failure(&(struct caucus_error){CAUCUS_FAILED, "the election cannot finish"});
    if (g_hash_table_size(round->undecided) > 0) /* a choose that is this late is of no use */
        config->grace = fmin(config->grace, LAST_WORDS_SECONDS);
    round->ended = true;
    round->over(round->context, round->reported && !round->failed ? EXIT_DONE : EXIT_FAILED);
}

static void end_in(struct round *round, double seconds)
{
    if (!round->ended && (seconds == 0 || !timer_active(&round->patience)))
        timer_start(round->worker->loop, &round->patience, seconds);
}

static void review(struct round *round)
{
    unsigned undecided = g_hash_table_size(round->undecided);
    if (round->reported) {
        if (g_hash_table_size(round->awaited) == 0)
            end_in(round, 0);
    } else if (isfinite(round->terms.deadline)) {
        if (undecided == 0) /* waiting would bring no more votes */
            service_close_task(round->service, round->task_id);
    } else if (!terms_fulfilled(&round->terms, round->qualified + undecided,
                                round->cast + undecided)) {
        end_in(round, undecided > 0 ? LAST_WORDS_SECONDS : 0);
    }
}

/* What the peers do */

static void note_vote(struct round *round, const struct caucus_event *event)
{
    bool qualified = strcmp(event->status, "qualified") == 0;
    bool disqualified = strcmp(event->status, "disqualified") == 0;
    round->qualified += qualified;
    round->cast += qualified || disqualified;
    if (disqualified)
        complain(round, "%s cannot vote: %s is disqualified: %s", event->agent, event->json,
                 event->message);
    else if (strcmp(event->status, "abstained") == 0)
        complain(round, "%s abstained%s", event->agent,
                 isinf(round->terms.deadline) && !round->terms.quorum
                     ? "; only an election with --deadline or --quorum ends without every vote"
                     : "");
    else if (!qualified && !round->reported)
        complain(round, "%s cannot vote: %s", event->agent, event->message);
}

void round_observe(void *round, const struct caucus_event *event)
{
    struct round *ours = round;
    if (ours->ended || !event->task_id || g_strcmp0(event->task_id, ours->task_id) != 0)
        return;
    if (event->type == CAUCUS_EVENT_VOTE) {
        g_hash_table_remove(ours->undecided, event->agent);
        note_vote(ours, event);
    } else if (event->type == CAUCUS_EVENT_CHOOSE_FAILED) {
        if (g_hash_table_remove(ours->undecided, event->agent))
            complain(ours, "%s cannot vote: choose failed: %s", event->agent, event->message);
    } else if (g_hash_table_remove(ours->awaited, event->agent) &&
               event->type == CAUCUS_EVENT_RESULT_FAILED) {
        complain(ours, "on_result failed for %s: %s", event->agent, event->message);
        ours->failed = true;
    }
    review(ours);
}

/* What the service does */

static void on_report(void *context, unsigned status, GString *body)
{
    struct round *round = context;
    const struct elect_options *chosen = round->invocation->options;
    g_autoptr(GString) text = body;
    json_auto_t *report = json_parse(text->str, text->len, nullptr);
    if (chosen->json)
        g_string_append_c(text, '\n');
    else
        report_append(g_string_truncate(text, 0), report, console_has_colour(stdout));
    bool printed = fputs(text->str, stdout) >= 0 && fflush(stdout) == 0;
    round->failed |= status != 200 || !printed || json_object_get(report, "reason");
    round->reported = true;
    review(round);
}

static void deliver(const struct round *round, const char *id, const char *message)
{
    struct agent *agent = worker_find_agent(round->worker, id);
    if (agent && !agent_stopping(agent))
        voting_deliver(agent, message, strlen(message));
}

/* A script may create tasks of its own. Only in ours is every peer invited, listed or not. */
static void on_announcement(void *context, const char *const *channels, const char *message)
{
    struct round *round = context;
    json_auto_t *parsed = json_parse(message, strlen(message), nullptr);
    struct notice notice;
    bool ours =
        notice_read(parsed, &notice, nullptr) && g_strcmp0(notice.task_id, round->task_id) == 0;
    const struct elect_options *chosen = round->invocation->options;
    if (ours && notice.kind == NOTICE_RESULT && !round->ended)
        service_read_report(round->service, round->task_id,
                            (struct asker){on_report, round, .brief = !chosen->json});
    for (unsigned i = 0; ours && i < round->plan.ids->len; i++)
        deliver(round, round->plan.ids->pdata[i], message);
    for (; !ours && *channels; channels++)
        deliver(round, *channels, message);
}

static void on_hook_failure(void *context, const char *message)
{
    struct round *round = context;
    if (round->ended || round->reported || round->failed)
        return;
    complain(round, "%s", message);
    round->failed = true;
    end_in(round, 0);
}

static void on_created(void *context, unsigned, GString *body)
{
    struct round *round = context;
    g_autoptr(GString) text = body;
    json_auto_t *answer = json_parse(text->str, text->len, nullptr);
    round->task_id = g_strdup(json_text_at(answer, "social_task_id"));
    if (round->task_id)
        review(round);
    else /* a database in memory takes what the checks let through, so this comes at once */
        round->begun = fail(round->refusal, CAUCUS_INVALID, "%s", json_text_at(answer, "error"));
}

/* Setting up */

static bool read_terms(struct round *round, struct caucus_error *error)
{
    json_auto_t *election = form_election(round->plan.payload, "", error);
    if (!election || !terms_read(json_object_get(election, "task"), &round->terms, error))
        return false;
    return round->plan.ids->len >= round->terms.needed || isfinite(round->terms.deadline) ||
           fail(error, CAUCUS_INVALID, "the task needs %u votes, but there are only %u peers",
                round->terms.needed, round->plan.ids->len);
}

static bool add_peers(struct round *round, struct caucus_error *error)
{
    const GPtrArray *scripts = round->invocation->arguments;
    for (unsigned i = 0; i < round->plan.ids->len; i++) {
        char *id = round->plan.ids->pdata[i];
        struct caucus_agent peer = {id, .path = scripts->pdata[i % scripts->len]};
        if (!caucus_add_agent(round->worker->host, &peer, error))
            return false;
        const struct script *script = worker_find_agent(round->worker, id)->script;
        if (script_has(script, "on_result"))
            g_hash_table_add(round->awaited, id);
        if (script_has(script, "choose"))
            g_hash_table_add(round->undecided, id);
        else
            complain(round, "%s cannot vote: %s has no choose", id, peer.path);
    }
    return true;
}

static void make_plan(void *data)
{
    struct round *round = data;
    const struct elect_options *chosen = round->invocation->options;
    const char *rule = chosen->election.rule;
    bool has_check = rule && service_has_check(round->service, rule);
    round->begun = elect_plan_make(&round->plan, round->invocation, has_check, round->refusal) &&
                   read_terms(round, round->refusal);
}

static void create_task(void *data)
{
    struct round *round = data;
    service_create_task(round->service, round->plan.payload, nullptr,
                        (struct asker){on_created, .context = round});
}

bool round_begin(struct round *round, struct caucus_host *host, struct caucus_error *error)
{
    round->worker = host_first_worker(host);
    round->refusal = error;
    round->service = service_new(host, &round->settings, error);
    host->config->local_bus = true;
    if (round->service &&
        caucus_config_set(host->config, "voting-url", service_url(round->service), error))
        worker_call(round->worker, make_plan, round);
    round->begun = round->begun && add_peers(round, error);
    if (round->begun)
        worker_call(round->worker, create_task, round);
    round->refusal = nullptr;
    return round->begun;
}

struct round *round_new(const struct invocation *invocation,
                        void (*over)(void *context, enum exit_code code), void *context)
{
    const struct elect_options *chosen = invocation->options;
    struct round *round = g_new(struct round, 1);
    *round = (struct round){invocation,
                            over,
                            context,
                            .addresses = g_ptr_array_new(),
                            .undecided = text_table_new(),
                            .awaited = text_table_new(),
                            .patience.fire = end};
    g_ptr_array_add(round->addresses, "127.0.0.1:0");
    round->settings = (struct service_settings){
        .addresses = round->addresses,
        .http = {.max_body = MAX_JSON_BYTES, MAX_CONNECTIONS, IDLE_SECONDS},
        .rules_folder = chosen->rules,
        .announce = on_announcement,
        .hook_failed = on_hook_failure,
        .context = round,
    };
    return round;
}

void round_close(struct round *round)
{
    round->ended = true;
    if (round->worker)
        timer_stop(round->worker->loop, &round->patience);
    service_free(round->service);
}

void round_free(struct round *round)
{
    g_hash_table_destroy(round->undecided);
    g_hash_table_destroy(round->awaited);
    elect_plan_clear(&round->plan);
    g_ptr_array_unref(round->addresses);
    g_free(round->task_id);
    g_free(round);
}
