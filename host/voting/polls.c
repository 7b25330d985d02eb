#include "voting/polls.h"

#include <math.h>
#include <string.h>

#include "core/backoff.h"
#include "core/clock.h"
#include "core/json.h"
#include "core/text.h"
#include "voting/documents.h"

/* Polls that are merely due take turns at this rate, however many tasks are followed. */
constexpr double POLLS_PER_SECOND = 1000;
constexpr double BURST_SECONDS = 0.05;
constexpr double FIRST_DELAY = 0.025;

/* Young tasks have their own line, so that a new election does not wait behind 100,000 old ones. */
enum line { YOUNG, OLD, LINES };

/* A report that does not name its task is believed only if fetched after a status of "complete". */
enum stage { ASK_REPORT, ASK_STATUS, ASK_FINAL_REPORT };

struct polls {
    const struct client *client;
    struct log *log;
    struct log_quota complaints;
    GHashTable *watches; /* by task id */
    GQueue due[LINES];
    enum line next_line;
    double paid_until; /* the time at which the polls so far will have been within the rate */
    struct timer pace;
};

struct watch {
    struct polls *polls;
    GQueue followers;
    double began;
    enum stage stage;
    unsigned failures;
    bool hurried; /* during a request, whose answer may thus be stale */
    bool telling;
    struct request *request;
    struct timer rest;
    enum line line;
    GList due_link;
    char task_id[];
};

static void on_reply(void *context, const struct reply *reply);

static void stand_down(struct watch *watch)
{
    timer_stop(watch->polls->client->loop, &watch->rest);
    list_remove(&watch->polls->due[watch->line], &watch->due_link);
}

static void ask(struct watch *watch)
{
    stand_down(watch);
    watch->hurried = false;
    struct question question = {watch->stage == ASK_STATUS ? ROUTE_STATUS : ROUTE_REPORT,
                                .subject = watch->task_id};
    watch->request = client_send(watch->polls->client, &question, on_reply, watch, nullptr);
}

static void free_watch(struct watch *watch)
{
    g_hash_table_remove(watch->polls->watches, watch->task_id);
    stand_down(watch);
    request_cancel(watch->request);
    g_free(watch);
}

/* Pacing */

static struct watch *next_due(struct polls *polls)
{
    for (int tried = 0; tried < LINES; tried++) {
        polls->next_line = (polls->next_line + 1) % LINES;
        if (polls->due[polls->next_line].head)
            return polls->due[polls->next_line].head->data;
    }
    return nullptr;
}

static void serve_lines(struct timer *timer)
{
    struct polls *polls = OWNER(timer, struct polls, pace);
    double now = loop_steady(polls->client->loop);
    polls->paid_until = fmax(polls->paid_until, now - BURST_SECONDS);
    for (struct watch *watch; polls->paid_until <= now && (watch = next_due(polls));) {
        polls->paid_until += 1 / POLLS_PER_SECOND;
        ask(watch);
    }
    if (polls->due[YOUNG].head || polls->due[OLD].head)
        timer_start(polls->client->loop, timer, BURST_SECONDS / 5);
}

static void join_line(struct timer *timer)
{
    struct watch *watch = OWNER(timer, struct watch, rest);
    struct polls *polls = watch->polls;
    watch->line = loop_steady(polls->client->loop) - watch->began < MINUTE ? YOUNG : OLD;
    list_append(&polls->due[watch->line], &watch->due_link, watch);
    if (!timer_active(&polls->pace))
        timer_start(polls->client->loop, &polls->pace, 0);
}

static double routine_delay(const struct watch *watch)
{
    double longest = watch->polls->client->config->poll_seconds;
    double step = fmax(loop_steady(watch->polls->client->loop) - watch->began, FIRST_DELAY);
    return backoff_delay((struct backoff){step, longest}, 1);
}

/* Answers */

static void tell(struct watch *watch, enum finding finding, json_t *report)
{
    watch->telling = true;
    /* In rotation, since any follower may leave meanwhile. */
    for (unsigned left = watch->followers.length; left > 0 && watch->followers.head; left--) {
        struct follower *follower = list_shift(&watch->followers);
        if (finding == FOUND_COMPLETE)
            follower->watch = nullptr;
        else
            list_append(&watch->followers, &follower->link, follower);
        follower->told(follower, finding, report);
    }
    watch->telling = false;

    watch->stage = ASK_REPORT;
    if (!watch->followers.head)
        free_watch(watch);
    else if (watch->hurried)
        ask(watch);
    else
        timer_start(watch->polls->client->loop, &watch->rest, routine_delay(watch));
}

static void read_answer(struct watch *watch, json_t *body)
{
    if (watch->stage == ASK_STATUS) {
        if (g_strcmp0(json_text_at(body, "status"), "complete") != 0) {
            tell(watch, FOUND_OPEN, nullptr);
            return;
        }
    } else if (json_object_size(body) == 0) {
        tell(watch, FOUND_OPEN, nullptr);
        return;
    } else if (watch->stage == ASK_FINAL_REPORT || report_names_task(body, watch->task_id)) {
        tell(watch, FOUND_COMPLETE, body);
        return;
    }
    watch->stage++;
    ask(watch);
}

static void on_reply(void *context, const struct reply *reply)
{
    struct watch *watch = context;
    struct polls *polls = watch->polls;
    watch->request = nullptr;
    if (reply->error && reply->error->code != CAUCUS_NOT_FOUND) {
        if (watch->failures++ == 0)
            log_warn_sparingly(polls->log, &polls->complaints, nullptr,
                               "cannot get the result of %s yet, and will keep trying: %s",
                               watch->task_id, reply->error->message);
        timer_start(polls->client->loop, &watch->rest, reply_delay(reply, watch->failures));
        return;
    }
    watch->failures = 0;
    if (reply->error)
        tell(watch, FOUND_MISSING, nullptr);
    else
        read_answer(watch, reply->body);
}

/* Followers */

void polls_follow(struct polls *polls, const char *task_id, double age, struct follower *follower)
{
    if (follower->watch)
        return;
    struct watch *watch = g_hash_table_lookup(polls->watches, task_id);
    if (!watch) {
        size_t size = strlen(task_id) + 1;
        watch = g_malloc(sizeof *watch + size);
        *watch = (struct watch){.polls = polls,
                                .began = loop_steady(polls->client->loop) - age,
                                .rest.fire = join_line};
        memcpy(watch->task_id, task_id, size);
        g_hash_table_insert(polls->watches, watch->task_id, watch);
        join_line(&watch->rest);
    }
    watch->began = fmax(watch->began, loop_steady(polls->client->loop) - age);
    follower->watch = watch;
    list_append(&watch->followers, &follower->link, follower);
}

void polls_hurry(struct follower *follower)
{
    struct watch *watch = follower->watch;
    if (watch->request || watch->telling)
        watch->hurried = true;
    else if (watch->failures == 0) /* else the backoff, or a Retry-After, stands */
        ask(watch);
}

void polls_unfollow(struct follower *follower)
{
    struct watch *watch = g_steal_pointer(&follower->watch);
    if (!watch)
        return;
    list_remove(&watch->followers, &follower->link);
    if (!watch->followers.head && !watch->telling)
        free_watch(watch);
}

struct polls *polls_new(const struct client *client, struct log *log)
{
    struct polls *polls = g_new(struct polls, 1);
    *polls = (struct polls){
        .client = client, .log = log, .watches = text_table_new(), .pace.fire = serve_lines};
    return polls;
}

void polls_free(struct polls *polls)
{
    timer_stop(polls->client->loop, &polls->pace);
    g_hash_table_destroy(polls->watches);
    g_free(polls);
}
