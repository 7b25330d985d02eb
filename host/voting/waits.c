/* What a script asks for by itself, rather than in answer to an invitation. */
#include "voting/waits.h"

#include <string.h>

#include "core/error.h"
#include "core/json.h"
#include "voting/voting.h"

struct voting_wait {
    voting_done *done;
    void *context;
    struct loop *loop;
    /* It waits on one of these three. */
    struct election *election;
    enum awaited awaited;
    GList link;
    struct follower follower;
    struct job nothing_to_do;
};

void voting_wait_cancel(struct voting_wait *wait)
{
    if (!wait)
        return;
    if (wait->election)
        list_remove(&wait->election->awaiting, &wait->link);
    polls_unfollow(&wait->follower);
    job_cancel(wait->loop, &wait->nothing_to_do);
    g_free(wait);
}

static void answer_wait(struct voting_wait *wait, json_t *answer, const struct caucus_error *error)
{
    wait->done(wait->context, answer, error);
    voting_wait_cancel(wait);
}

bool waits_any(const struct election *election, enum awaited awaited)
{
    for (const GList *link = election->awaiting.head; link; link = link->next) {
        const struct voting_wait *wait = link->data;
        if (wait->awaited == awaited)
            return true;
    }
    return false;
}

void waits_answer(struct election *election, enum awaited awaited, json_t *answer,
                  const struct caucus_error *error)
{
    LIST_EACH(link, &election->awaiting) {
        struct voting_wait *wait = link->data;
        if (wait->awaited == awaited)
            answer_wait(wait, answer, error);
    }
}

void waits_answer_vote(struct election *election, json_t *outcome)
{
    const char *status = json_text_at(outcome, "status");
    bool duplicate = strcmp(status, "duplicate") == 0;
    struct caucus_error why;
    fail(&why, duplicate ? CAUCUS_DUPLICATE : CAUCUS_REFUSED, "%s",
         json_text_at(outcome, "message"));
    bool failed = duplicate || strcmp(status, "refused") == 0;
    waits_answer(election, AWAIT_VOTE, failed ? nullptr : outcome, failed ? &why : nullptr);
}

static void answer_false(struct job *job)
{
    answer_wait(OWNER(job, struct voting_wait, nothing_to_do), json_false(), nullptr);
}

static void on_told(struct follower *follower, enum finding finding, json_t *report)
{
    if (finding != FOUND_OPEN)
        answer_wait(OWNER(follower, struct voting_wait, follower), report,
                    report ? nullptr : &no_such_task);
}

static struct voting_wait *wait_new(const struct agent *agent, voting_done *done, void *context)
{
    struct voting_wait *wait = g_new(struct voting_wait, 1);
    *wait = (struct voting_wait){.done = done,
                                 .context = context,
                                 .loop = agent->worker->loop,
                                 .follower.told = on_told,
                                 .nothing_to_do.run = answer_false};
    return wait;
}

static void await(struct voting_wait *wait, struct election *election, enum awaited awaited)
{
    wait->election = election;
    wait->awaited = awaited;
    list_append(&election->awaiting, &wait->link, wait);
}

struct voting_wait *voting_watch(struct agent *agent, const char *task_id, voting_done *done,
                                 void *context, struct caucus_error *error)
{
    struct election *election;
    if (!voter_election(voter_of(agent), task_id, &election, error))
        return nullptr;
    struct voting_wait *wait = wait_new(agent, done, context);
    if (!election || election->phase == PHASE_DONE) {
        job_queue(wait->loop, &wait->nothing_to_do);
        return wait;
    }
    if (!waits_any(election, AWAIT_SAVED)) /* a new save would put off the watches that wait */
        election_save(election);
    await(wait, election, AWAIT_SAVED);
    election_tell(election, NEWS_WATCH);
    return wait;
}

struct voting_wait *voting_submit(struct agent *agent, const char *task_id, const char *ballot,
                                  voting_done *done, void *context, struct caucus_error *error)
{
    struct election *election;
    if (!config_service_url(agent->worker->config, SERVICE_INTAKE, error) ||
        !voter_election(voter_of(agent), task_id, &election, error))
        return nullptr;
    if (!election || election->phase >= PHASE_CHOSEN) {
        fail(error, CAUCUS_DUPLICATE, "this agent has already voted in %s, or it is over", task_id);
        return nullptr;
    }
    struct voting_wait *wait = wait_new(agent, done, context);
    await(wait, election, AWAIT_VOTE);
    election_choose(election, g_strdup(ballot));
    return wait;
}

struct voting_wait *voting_await_result(struct agent *agent, const char *task_id, voting_done *done,
                                        void *context, struct caucus_error *error)
{
    if (!config_service_url(agent->worker->config, SERVICE_QUERY, error))
        return nullptr;
    struct voting_wait *wait = wait_new(agent, done, context);
    polls_follow(voter_of(agent)->account->polls, task_id, 0, &wait->follower);
    polls_hurry(&wait->follower);
    return wait;
}

const struct client *voting_client(struct agent *agent)
{
    return &voter_of(agent)->account->client;
}

void voting_deliver(struct agent *agent, const char *message, size_t length)
{
    inbox_put(voter_of(agent), message, length);
}
