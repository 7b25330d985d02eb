/* An agent as a sender and a taker of events, and events as a capability of the host. */
#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "core/survey.h"
#include "events/member.h"

enum { KEPT_EVENTS = 1000, KEPT_BYTES = 4 * MEBIBYTE };

const struct mail_kind event_mail = {"on_event", "agent that takes events"};

static void *create_branch(void *owner)
{
    struct worker *worker = owner;
    struct branch *branch = g_new(struct branch, 1);
    *branch = (struct branch){
        .worker = worker, .board = board_of(worker->host), .nats = nats_shared(worker, nullptr)};
    return branch;
}

static void destroy_branch(void *part)
{
    g_autofree struct branch *branch = part;
    if (branch->nats)
        remote_close(branch);
}

static const struct part_type branch_type = {create_branch, destroy_branch};

static void *create_member(void *owner)
{
    struct agent *agent = owner;
    struct member *member = g_new(struct member, 1);
    *member = (struct member){.agent = agent,
                              .branch = worker_part(agent->worker, &branch_type),
                              .kept = {KEPT_EVENTS, KEPT_BYTES}};
    return member;
}

static void destroy_member(void *part)
{
    g_autofree struct member *member = part;
    nats_unsubscribe(member->address);
    archive_clear(&member->kept);
    g_free(member->state);
}

static const struct part_type member_type = {create_member, destroy_member};

static struct member *member_of(struct agent *agent)
{
    return agent_part(agent, &member_type);
}

/* Sending */

struct event_wait {
    mail_answer *answer;
    void *context;
    enum sending_kind kind;
    struct letter *letter;
    struct nats_request *request;
    json_t *receipt;
    struct caucus_error *absence; /* why the agent was looked for on NATS */
};

static void free_wait(struct event_wait *wait)
{
    json_decref(wait->receipt);
    g_free(wait->absence);
    g_free(wait);
}

void event_wait_cancel(struct event_wait *wait)
{
    mail_abandon(wait->letter);
    nats_cancel(wait->request);
    free_wait(wait);
}

static void finish(void *context, json_t *value, const struct caucus_error *error)
{
    struct event_wait *wait = context;
    wait->answer(wait->context, wait->kind == SENDING_MARKER ? json_true() : value, error);
    free_wait(wait);
}

static void on_reply(void *context, const struct nats_message *reply,
                     const struct caucus_error *error)
{
    struct event_wait *wait = context;
    if (error) {
        finish(wait, nullptr, error->code == CAUCUS_NOT_FOUND ? wait->absence : error);
        return;
    }
    struct caucus_error why;
    json_auto_t *value = remote_read_reply(reply, &why);
    finish(wait, value, value ? nullptr : &why);
}

static void on_broadcast(void *context, const struct nats_message *,
                         const struct caucus_error *error)
{
    struct event_wait *wait = context;
    if (error)
        json_object_set_new(wait->receipt, "unsent", json_lossy_string(error->message));
    finish(wait, wait->receipt, nullptr);
}

static json_t *read_event(const struct agent *agent, const struct sending *sending)
{
    if (!sending->event)
        return nullptr;
    json_t *event = json_parse(sending->event->str, sending->event->len, nullptr);
    if (!json_object_get(event, "type"))
        json_object_set_new_nocheck(event, "type", json_string_nocheck("generic"));
    if (!json_object_get(event, "name"))
        json_object_set_new_nocheck(event, "name", json_string_nocheck(""));
    json_object_set_new_nocheck(event, "sender", json_string_nocheck(agent->id));
    json_object_del(event, "number");
    return event;
}

/* Each of these returns whether the answer is still to come. */

static bool publish(struct member *member, const struct sending *sending, struct event_wait *wait)
{
    json_auto_t *event = read_event(member->agent, sending);
    struct posting posting = {event, sending->event->len, .depth = sending->cause.depth};
    wait->receipt = board_publish(member->branch, &posting);
    if (!member->branch->nats) {
        finish(wait, wait->receipt, nullptr);
        return false;
    }
    wait->request = remote_send(member->branch, sending, event, on_broadcast, wait);
    return true;
}

static bool await_idle(struct member *member, const struct sending *sending,
                       struct event_wait *wait)
{
    struct mail mail = {&event_mail, .cause = sending->cause, .answer = finish, .context = wait};
    struct caucus_error error;
    wait->letter = mail_await_idle(member->agent->worker, &mail, &error);
    if (wait->letter)
        return true;
    finish(wait, nullptr, &error);
    return false;
}

static bool address(struct member *member, const struct sending *sending, struct event_wait *wait)
{
    struct mail mail = {&event_mail,
                        sending->to,
                        {read_event(member->agent, sending)},
                        sending->event ? sending->event->len : 0,
                        sending->cause,
                        .answer = sending->kind == SENDING_TELL ? nullptr : finish,
                        .context = wait};
    struct caucus_error error;
    bool sent = mail_send(member->agent->worker, &mail, &wait->letter, &error);
    if (sent && mail.answer)
        return true;
    if (sent || error.code != CAUCUS_NOT_FOUND || !member->branch->nats) {
        finish(wait, json_true(), sent ? nullptr : &error);
        return false;
    }
    json_auto_t *event = read_event(member->agent, sending);
    wait->absence = g_memdup2(&error, sizeof error);
    wait->request = remote_send(member->branch, sending, event, on_reply, wait);
    return true;
}

struct event_wait *events_send(struct agent *agent, const struct sending *sending,
                               mail_answer *answer, void *context)
{
    struct member *member = member_of(agent);
    struct event_wait *wait = g_new(struct event_wait, 1);
    *wait = (struct event_wait){.answer = answer, .context = context, .kind = sending->kind};
    bool pending = sending->to                        ? address(member, sending, wait)
                   : sending->kind == SENDING_PUBLISH ? publish(member, sending, wait)
                                                      : await_idle(member, sending, wait);
    return pending ? wait : nullptr;
}

/* Subscriptions and memory */

void events_subscribe(struct agent *agent, struct subscription *subscription)
{
    subscription->member = member_of(agent);
    board_subscribe(subscription->member->branch->board, subscription);
}

void events_unsubscribe(struct subscription *subscription)
{
    if (subscription->member)
        board_unsubscribe(subscription->member->branch->board, subscription);
    subscription->member = nullptr;
}

json_t *events_history(struct agent *agent, const struct event_filter *filter)
{
    return board_history(member_of(agent)->branch->board, filter);
}

void events_keep(struct agent *agent, json_t *event, size_t size)
{
    struct member *member = member_of(agent);
    member->branch->forgotten += archive_add(&member->kept, event, size);
}

json_t *events_kept(struct agent *agent, const struct event_filter *filter, bool remove)
{
    return archive_read(&member_of(agent)->kept, filter, remove);
}

const char *events_state(struct agent *agent)
{
    const struct member *member = parts_find(&agent->parts, &member_type);
    return member ? member->state : nullptr;
}

void events_set_state(struct agent *agent, const char *state)
{
    struct member *member = member_of(agent);
    g_free(member->state);
    member->state = g_strdup(state);
}

/* The capability */

static bool takes_events(const struct agent *agent)
{
    return !agent_stopping(agent) && script_has(agent->script, event_mail.handler);
}

static void review_mailbox(struct agent *agent)
{
    bool listens = takes_events(agent);
    if (!listens && !parts_find(&agent->parts, &member_type))
        return;
    struct member *member = member_of(agent);
    mail_listen(agent, &event_mail, listens ? agent->id : nullptr, 1);
    if (member->branch->nats)
        remote_listen(member, listens);
}

static void describe(struct worker *worker, struct survey *survey)
{
    static const struct metric unfinished = {"caucus_events_unfinished",
                                             .help = "Events in mailboxes or being handled"},
                               handled = {"caucus_events_total", "Events that agents have had",
                                          "outcome"};
    const struct branch *branch = parts_find(&worker->parts, &branch_type);
    if (branch) {
        survey_counter(survey, &metric_drops, "undelivered_event", branch->undelivered);
        survey_counter(survey, &metric_drops, "malformed_event", branch->malformed);
        survey_counter(survey, &metric_drops, "unread_event", branch->forgotten);
    }
    struct mail_counts counts;
    if (mail_counts(worker, &event_mail, &counts)) {
        survey_gauge(survey, &unfinished, nullptr, counts.unfinished);
        survey_counter(survey, &handled, "handled", counts.handled);
        survey_counter(survey, &handled, "failed", counts.failed);
        survey_counter(survey, &metric_drops, "late_answer", counts.late);
    }
}

static void describe_agent(struct agent *agent, struct survey *survey)
{
    if (takes_events(agent))
        survey_remark(survey, "takes events", false);
}

const struct capability events_capability = {
    .handlers = (const char *const[]){"on_event", nullptr},
    .accept = review_mailbox,
    .stop = review_mailbox,
    .describe = describe,
    .describe_agent = describe_agent,
};
