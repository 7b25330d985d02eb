/* A vote, from its arrival, through its check, to the commit that acknowledges it. */
#include <string.h>

#include "core/clock.h"
#include "core/json.h"
#include "service/forms.h"
#include "service/progress.h"

#define REJECTED "Vote rejected: "
#define NOT_ACTIVE REJECTED "Voting task is not active yet."

struct ballot {
    struct task *task;
    struct asker asker;
    json_t *vote;
    const char *voter; /* in `vote` */
    double arrived;    /* steady clock */
    bool late;         /* it arrived after the deadline */
    struct recall recall;
    /* Later votes of the same voter. They are duplicates only if this one is stored. */
    GQueue followers;
    GList link; /* among those, or in the service's ballots while it is checked */

    struct hook_call *check;
    bool qualified, closing;
    char *text;
    json_t *reason;
    struct chore chore;
};

static void free_ballot(struct ballot *ballot)
{
    task_release(ballot->task);
    json_decref(ballot->vote);
    json_decref(ballot->reason);
    g_free(ballot->text);
    g_free(ballot);
}

static void consider(struct ballot *ballot);

/* For a ballot that has been under way, and is now answered. */
static void settle(struct ballot *ballot, bool stored)
{
    struct task *task = ballot->task;
    g_hash_table_remove(task->voted, ballot->voter);
    if (stored)
        g_hash_table_insert(task->voted, g_string_chunk_insert(task->names, ballot->voter),
                            nullptr);
    for (struct ballot *follower; (follower = list_shift(&ballot->followers));)
        consider(follower);
    task->ballots--;
    progress_advance(task);
    free_ballot(ballot);
}

/* Storing */

/* The closing vote makes its task due, so that a restart takes up the count. A fraction keeps the
 * row's size, which spares SQLite writing a long list of voters again. */
static void write_vote(struct chore *chore, struct database *database)
{
    const struct ballot *ballot = OWNER(chore, struct ballot, chore);
    const char *task_id = ballot->task->id;
    if (database_run(database, "INSERT INTO votes VALUES (NULL, ?, ?, ?, ?)", "ttit", task_id,
                     ballot->voter, (int64_t)ballot->qualified, ballot->text) &&
        ballot->closing)
        database_run(database, "UPDATE tasks SET due = 0.5 WHERE id = ?", "t", task_id);
}

static void warn_if_stalled(const struct ballot *ballot)
{
    const struct task *task = ballot->task;
    const struct terms *terms = &task->terms;
    if (!ballot->qualified && terms->voters && !terms_fulfilled(terms, 0, terms->voters))
        log_warn_sparingly(task->service->log, &task->service->junk, nullptr,
                           "%s can never complete: the vote of %s is disqualified, and the task "
                           "has no deadline or quorum",
                           task->id, ballot->voter);
}

static void on_written(struct chore *chore, const struct caucus_error *error)
{
    struct ballot *ballot = OWNER(chore, struct ballot, chore);
    struct task *task = ballot->task;
    if (error) {
        task->promised.cast--;
        task->promised.qualified -= ballot->qualified;
        asker_apologise(&ballot->asker, error);
    } else {
        task->stored.cast++;
        task->stored.qualified += ballot->qualified;
        struct service_counts *counts = &task->service->counts;
        ++*(ballot->qualified ? &counts->qualified : &counts->disqualified);
        histogram_add(&counts->to_store, clock_steady() - ballot->arrived);
        warn_if_stalled(ballot);
        asker_answer(&ballot->asker, STATUS_OK,
                     json_pack("{s:s, s:b, s:O*}", "status", "accepted", "qualified",
                               ballot->qualified, "reason", ballot->reason));
    }
    settle(ballot, !error);
}

static bool is_full(const struct task *task)
{
    return terms_fulfilled(&task->terms, task->promised.qualified, task->promised.cast);
}

static void store(struct ballot *ballot, const json_t *verdict)
{
    struct task *task = ballot->task;
    ballot->qualified = json_is_true(json_object_get(verdict, "qualified"));
    if (!ballot->qualified && json_text_at(verdict, "reason"))
        ballot->reason = json_incref(json_object_get(verdict, "reason"));
    json_object_set_new(ballot->vote, "qualified", json_boolean(ballot->qualified));
    ballot->text = json_to_text(ballot->vote);
    task->promised.cast++;
    task->promised.qualified += ballot->qualified;
    ballot->closing = is_full(task);
    ballot->chore = (struct chore){.work = write_vote, .done = on_written};
    storage_write(task->service->storage, &ballot->chore);
}

/* Checking */

/* A check that fails says nothing about the ballot, so the voter keeps its vote. */
static void on_checked(void *context, const struct call_result *result)
{
    static const struct caucus_error unclear = {CAUCUS_SCRIPT,
                                                "it must return `qualified` as true or false"};
    struct ballot *ballot = context;
    struct task *task = ballot->task;
    list_remove(&task->service->ballots, &ballot->link);
    struct call_result verdict = *result;
    if (!verdict.error && !json_is_boolean(json_object_get(verdict.value, "qualified")))
        verdict.error = &unclear;
    task_note_hook(task, HOOK_CHECK, &verdict);

    if (verdict.error) {
        asker_refuse(&ballot->asker, STATUS_UNAVAILABLE,
                     "The vote was not stored, because its check failed: %s",
                     verdict.error->message);
    } else if (is_full(task)) {
        asker_refuse(&ballot->asker, STATUS_REFUSED, NOT_ACTIVE);
    } else {
        store(ballot, verdict.value);
        return;
    }
    settle(ballot, false);
}

static void check(struct ballot *ballot)
{
    struct task *task = ballot->task;
    struct service *service = task->service;
    g_hash_table_insert(task->voted, (char *)ballot->voter, ballot);
    task->ballots++;
    list_append(&service->ballots, &ballot->link, ballot);
    struct caucus_error why;
    struct hook_request request = {HOOK_CHECK, task->election, .vote = ballot->vote};
    ballot->check = hook_call(service->worker, &service->hooks, &request, on_checked, ballot, &why);
    if (!ballot->check)
        on_checked(ballot, &(struct call_result){.error = &why});
}

/* In upstream's order and words. nullptr if nothing speaks against it. */
static const char *objection(const struct ballot *ballot)
{
    const struct task *task = ballot->task;
    const char *voter = ballot->voter;
    if (g_hash_table_contains(task->voted, voter))
        return REJECTED "Vote already submitted for this task.";
    if (task->status != TASK_STARTED || task->closed || is_full(task) || ballot->late)
        return NOT_ACTIVE;
    if (task->terms.voters && !g_hash_table_contains(task->voters, voter))
        return REJECTED "You are not authorized to vote in this private task.";
    return nullptr;
}

static void consider(struct ballot *ballot)
{
    struct ballot *earlier = g_hash_table_lookup(ballot->task->voted, ballot->voter);
    const char *refusal = objection(ballot);
    if (earlier) {
        list_append(&earlier->followers, &ballot->link, ballot);
    } else if (refusal) {
        ballot->task->service->counts.refused++;
        asker_refuse(&ballot->asker, STATUS_REFUSED, "%s", refusal);
        free_ballot(ballot);
    } else {
        check(ballot);
    }
}

static void on_recalled(struct recall *recall, const struct caucus_error *error)
{
    struct ballot *ballot = OWNER(recall, struct ballot, recall);
    if (error) {
        asker_apologise(&ballot->asker, error);
        free_ballot(ballot);
    } else {
        consider(ballot);
    }
}

void intake_submit(struct service *service, const json_t *body, struct asker asker)
{
    struct caucus_error why;
    json_auto_t *vote = form_vote(body, &why);
    if (!vote) {
        asker_refuse(&asker, STATUS_REFUSED, REJECTED "%s", why.message);
        return;
    }
    const char *voter = json_text_at(vote, "submitter_subject_id");
    if (asker.subject && strcmp(asker.subject, voter) != 0) {
        asker_refuse(&asker, STATUS_FORBIDDEN,
                     REJECTED "submitter_subject_id must be the token's subject, %s",
                     asker.subject);
        return;
    }
    const char *task_id = json_text_at(vote, "social_task_id");
    struct task *task = task_open(service, task_id ? task_id : "", &why);
    if (task) {
        struct ballot *ballot = g_new(struct ballot, 1);
        *ballot = (struct ballot){task,
                                  asker,
                                  json_incref(vote),
                                  .voter = voter,
                                  .arrived = clock_steady(),
                                  .late = clock_wall() >= task->terms.deadline,
                                  .recall.done = on_recalled};
        task_recall_votes(task, &ballot->recall);
    } else if (why.code == CAUCUS_NOT_FOUND) {
        asker_refuse(&asker, STATUS_REFUSED, REJECTED "Invalid social_task_id.");
    } else {
        asker_apologise(&asker, &why);
    }
}

void intake_stop(struct service *service)
{
    static const struct caucus_error stopping = {CAUCUS_CANCELLED, "the service is stopping"};
    for (struct ballot *ballot; (ballot = g_queue_peek_head(&service->ballots));) {
        hook_cancel(ballot->check);
        on_checked(ballot, &(struct call_result){.error = &stopping});
    }
}
