/* One task from JetStream. Its answer, its entry in the ledger and its acknowledgement leave in
 * that order on one connection, so the server never has a later one without the earlier. */
#include "deliberation/member.h"

#include <math.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "deliberation/answer.h"
#include "deliberation/describe.h"

enum { REPORTS_PER_ACK_WAIT = 3, MILLISECONDS = 1000 };
/* PREFIX.JOB.task.AGENT.ACTION */
enum { JOB_TOKEN = 1, ACTION_TOKEN = 4, SUBJECT_TOKENS };

static const char *prefix_of(const struct member *member)
{
    return member->agent->worker->config->nsed_prefix;
}

static void release(struct assignment *assignment, const char *acknowledgement)
{
    struct member *member = assignment->member;
    jetstream_acknowledge(member->nats, assignment->reply, acknowledgement);
    list_remove(&member->assignments, &assignment->link);
    timer_stop(member->agent->worker->loop, &assignment->progress);
    turn_cancel(&assignment->turn);
    nats_cancel(assignment->clock_request);
    ledger_entry_clear(&assignment->entry);
    json_decref(assignment->turn.context);
    json_decref(assignment->answer);
    g_free(assignment->failure);
    g_free(assignment->reply);
    g_free(assignment->job);
    g_free(assignment);
    puller_pull(&member->tasks);
}

void assignment_give_back(struct assignment *assignment)
{
    release(assignment, JETSTREAM_NAK);
}

/* Sending the outcome */

static bool publish_result(const struct assignment *assignment, json_t *message, const char *suffix,
                           struct caucus_error *error)
{
    struct member *member = assignment->member;
    return member_publish(member, message, error, "%s.%s.result.%" JSON_INTEGER_FORMAT ".%s.%s%s",
                          prefix_of(member), assignment->job,
                          context_round(assignment->turn.context), member->agent->id,
                          action_names[assignment->turn.action], suffix);
}

static json_t *stamped(json_t *record)
{
    json_object_set_new(record, "published_at_ms",
                        json_integer((json_int_t)(clock_wall() * MILLISECONDS)));
    return record;
}

static bool publish_answer(const struct assignment *assignment, struct caucus_error *error)
{
    json_t *answer = assignment->answer;
    if (assignment->turn.action == PROPOSE)
        return publish_result(assignment, json_incref(stamped(answer)), "", error);
    if (answer_is_skip(EVALUATE, answer))
        return publish_result(assignment, nullptr, ".skipped", error);
    json_t *pairs = json_array(), *evaluation;
    const char *id;
    json_object_foreach(answer, id, evaluation)
        json_array_append_new(pairs, json_pack("[s, O]", id, stamped(evaluation)));
    return publish_result(assignment, pairs, "", error);
}

static json_t *failure_notice(const struct agent *agent, const json_t *context, const char *action,
                              const struct caucus_error *failure)
{
    const char *reason = failure->code == CAUCUS_TIMEOUT     ? "timeout"
                         : failure->code == CAUCUS_BAD_REPLY ? "parse_error"
                                                             : "error";
    g_autofree char *message = log_mask(agent->worker->log, failure->message);
    return json_pack("{s:s, s:I, s:o, s:o, s:s, s:s}", "agent_id", agent->id, "round",
                     context_round(context), "action", json_lossy_string(action), "error",
                     json_lossy_string(message), "reason", reason, "status", "Failed");
}

static bool publish_error(struct member *member, const char *job, json_t *notice)
{
    return member_publish(member, notice, nullptr, "%s.%s.result.event.agent_error",
                          prefix_of(member), job);
}

static bool publish_failure(const struct assignment *assignment)
{
    json_auto_t *notice =
        failure_notice(assignment->member->agent, assignment->turn.context,
                       action_names[assignment->turn.action], assignment->failure);
    return publish_error(assignment->member, assignment->job, json_incref(notice)) &&
           publish_result(assignment, json_incref(notice), ".failed", nullptr);
}

/* False if it must wait for NATS. */
static bool publish_outcome(struct assignment *assignment)
{
    struct member *member = assignment->member;
    struct caucus_error why;
    if (!nats_is_up(member->nats))
        return false;
    if (assignment->failure)
        return publish_failure(assignment);
    if (publish_answer(assignment, &why)) {
        ledger_record(&assignment->entry);
        return true;
    }
    if (why.code != CAUCUS_TOO_LARGE)
        return false;
    fail(&why, why.code, "the answer cannot be sent: %s", why.message);
    log_write(member->agent->worker->log, CAUCUS_ERROR, member->agent->id, "%s", why.message);
    assignment->failure = g_memdup2(&why, sizeof why);
    return publish_failure(assignment);
}

static void report_later(struct assignment *assignment)
{
    const struct member *member = assignment->member;
    timer_start(member->agent->worker->loop, &assignment->progress,
                member->tasks.ack_wait / REPORTS_PER_ACK_WAIT);
}

void assignment_report(struct assignment *assignment)
{
    struct member *member = assignment->member;
    if ((assignment->answer || assignment->failure) && publish_outcome(assignment)) {
        (*(assignment->failure ? &member->failed : &member->completed))++;
        record_end(assignment);
        release(assignment, JETSTREAM_ACK);
        return;
    }
    jetstream_acknowledge(member->nats, assignment->reply, JETSTREAM_IN_PROGRESS);
    report_later(assignment);
}

static void on_progress_due(struct timer *timer)
{
    assignment_report(OWNER(timer, struct assignment, progress));
}

/* Working */

static void on_answer(struct turn *turn, json_t *answer, const struct caucus_error *error)
{
    struct assignment *assignment = OWNER(turn, struct assignment, turn);
    if (error && error->code == CAUCUS_CANCELLED) {
        assignment_give_back(assignment);
        return;
    }
    assignment->answer = json_incref(answer);
    assignment->failure = g_memdup2(error, sizeof *error);
    assignment_report(assignment);
}

static void work(struct assignment *assignment)
{
    struct member *member = assignment->member;
    member_publish(member,
                   json_pack("{s:s, s:I, s:s, s:s}", "agent_id", member->agent->id, "round",
                             context_round(assignment->turn.context), "action",
                             action_names[assignment->turn.action], "status", "Thinking"),
                   nullptr, "%s.%s.result.event.agent_working", prefix_of(member), assignment->job);
    record_beginning(assignment);
    double age = puller_server_time(&member->tasks) - assignment->receipt.stored_at;
    turn_begin(&assignment->turn, age > 0 ? age : 0); /* if it is unknown, the whole budget */
}

static void on_checked(struct ledger_entry *entry, bool answered)
{
    struct assignment *assignment = OWNER(entry, struct assignment, entry);
    if (answered) {
        record_outcome(assignment->member, TASK_DUPLICATE);
        release(assignment, JETSTREAM_ACK);
    } else if (!assignment->member->listening) {
        assignment_give_back(assignment);
    } else {
        work(assignment);
    }
}

static void on_clock(void *context, const struct nats_message *reply, const struct caucus_error *)
{
    struct assignment *assignment = context;
    assignment->clock_request = nullptr;
    puller_read_clock(&assignment->member->tasks, reply);
    ledger_check(&assignment->entry);
}

/* Receiving */

/* After an outage the server offers again what is still being worked on. */
static bool already_held(struct member *member, const struct nats_message *message,
                         struct receipt receipt)
{
    LIST_EACH(link, &member->assignments) {
        struct assignment *held = link->data;
        if (held->receipt.sequence == receipt.sequence &&
            held->receipt.stored_at == receipt.stored_at) {
            g_free(held->reply);
            held->reply = g_strdup(message->reply);
            record_outcome(member, TASK_DUPLICATE);
            return true;
        }
    }
    return false;
}

/* The subject decides the job, whatever the payload says. The caller owns the result. */
static json_t *read_context(const struct nats_message *message, char **tokens,
                            struct caucus_error *error)
{
    if (g_strv_length(tokens) != SUBJECT_TOKENS || !text_is_id(tokens[JOB_TOKEN]) ||
        !nats_is_token(tokens[JOB_TOKEN])) {
        fail(error, CAUCUS_INVALID, "the subject names no usable job");
        return nullptr;
    }
    json_auto_t *context = json_parse(message->data, message->length, error);
    if (!context || !context_prepare(context, error))
        return nullptr;
    json_object_set_new(context, "session_id", json_string(tokens[JOB_TOKEN]));
    return json_incref(context);
}

void assignment_receive(struct member *member, const struct nats_message *message,
                        struct receipt receipt)
{
    if (already_held(member, message, receipt))
        return;
    g_auto(GStrv) tokens = g_strsplit(message->subject, ".", 0);
    struct caucus_error why;
    json_auto_t *context = read_context(message, tokens, &why);
    enum action action;
    if (!context || !action_parse(tokens[ACTION_TOKEN], &action)) {
        if (context) {
            fail(&why, CAUCUS_INVALID, "the action is neither propose nor evaluate");
            publish_error(member, tokens[JOB_TOKEN],
                          failure_notice(member->agent, context, tokens[ACTION_TOKEN], &why));
        }
        member_discard(member, message, why.message);
        return;
    }
    struct assignment *assignment = g_new(struct assignment, 1);
    *assignment = (struct assignment){
        .member = member,
        .job = g_strdup(tokens[JOB_TOKEN]),
        .reply = g_strdup(message->reply),
        .receipt = receipt,
        .since = clock_wall(),
        .entry.checked = on_checked,
        .turn = {member->agent, action, json_incref(context), .done = on_answer},
        .progress.fire = on_progress_due,
    };
    list_append(&member->assignments, &assignment->link, assignment);
    report_later(assignment);
    ledger_entry_init(&assignment->entry, &member->ledger, message->subject, receipt.sequence);
    if (isnan(puller_server_time(&member->tasks)))
        assignment->clock_request = puller_ask_about_consumer(&member->tasks, on_clock, assignment);
    else
        ledger_check(&assignment->entry);
}
