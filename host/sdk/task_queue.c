/* The SDK's task queue. A task moves from the queue to a list of the agent's own, and leaves that
 * in the same step that pushes its results. So after a crash the agent finds it there. */
#include "core/backoff.h"
#include "core/error.h"
#include "core/json.h"
#include "net/outage.h"
#include "net/redis.h"
#include "sdk/pipeline.h"
#include "sdk/sdk.h"

/* A task that was begun this often, and never finished, is taken to be what ends the process. */
enum { MOST_STARTS = 5 };

/* Less than a connection may be quiet before it is pinged. */
#define BLOCK_SECONDS "4"

/* For Redis's own Lua. The keys are the agent's list, its task's count of starts, and a third. */
constexpr char BEGIN[] = "local task = redis.call('LINDEX', KEYS[1], -1) "
                         "return task and {redis.call('INCR', KEYS[2]), redis.sha1hex(task), task}";
#define IS_HELD                                                                                    \
    "local task = redis.call('LINDEX', KEYS[1], -1) "                                              \
    "local held = task and redis.sha1hex(task) == ARGV[1] "
#define PUSH_RESULTS                                                                               \
    "for result in ARGV[2]:gmatch('[^\\n]+') do redis.call('LPUSH', KEYS[3], result) end "         \
    "if held then redis.call('RPOP', KEYS[1]) redis.call('DEL', KEYS[2]) end"
/* Safe to repeat, since it names the task. */
constexpr char REPORT[] = IS_HELD "if not held then return end " PUSH_RESULTS;
/* For a Redis that may have come back without the task. Not safe to repeat. */
constexpr char REPORT_REGARDLESS[] = IS_HELD PUSH_RESULTS;
constexpr char GIVE_BACK[] = "for _, task in ipairs(redis.call('LRANGE', KEYS[1], 0, -1)) do "
                             "redis.call('RPUSH', KEYS[3], task) end "
                             "redis.call('DEL', KEYS[1], KEYS[2])";

/* A worker's two connections. One blocks on the queue, for the idle agent that is first in line. */
struct site {
    struct worker *worker;
    SSL_CTX *tls;
    struct redis *blocking, *commands;
    struct outage outage;
    GQueue takers, idle;
    struct taker *served; /* for whom `blocking` waits */
    uint64_t succeeded, failed;
};

/* An agent that takes tasks. */
struct taker {
    struct agent *agent;
    struct site *site;
    char *list, *starts; /* its keys */
    bool wanted, working;
    bool may_hold;  /* its list may have a task that it should give back */
    char *task;     /* the digest of the one that is begun, until it is reported */
    GBytes *report; /* its results, a line each */
    bool outlasted; /* it has outlasted a connection */
    bool in_doubt;  /* a report of it got no reply, so may have been carried out */
    struct question *question;
    unsigned refusals;
    struct timer pause;
    GList link, idle_link;
};

/* A command cannot be recalled, so this outlives a taker that goes. */
struct question {
    struct taker *taker;
    void (*answered)(struct taker *taker, const redisReply *reply);
};

static void step(struct taker *taker);

static void note_refusal(struct taker *taker, const char *cause)
{
    struct site *site = taker->site;
    if (taker->refusals++ == 0)
        log_write(site->worker->log, CAUCUS_ERROR, taker->agent->id,
                  "Redis refused a step of the task queue: %s; retrying", cause);
    timer_start(site->worker->loop, &taker->pause, backoff_delay(BACKOFF_NETWORK, taker->refusals));
}

/* Waiting for a task */

static void serve_next(struct site *site);

static void on_moved(void *context, const redisReply *reply)
{
    struct site *site = context;
    struct taker *taker = g_steal_pointer(&site->served);
    if (!taker)
        return;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        note_refusal(taker, reply->str);
    else
        taker->refusals = 0;
    step(taker);
    serve_next(site);
}

static void serve_next(struct site *site)
{
    if (site->served || !site->idle.head || !redis_is_up(site->blocking))
        return;
    site->served = list_shift(&site->idle);
    struct redis_command command = {.words = {"BRPOPLPUSH", site->worker->config->task_list,
                                              site->served->list, BLOCK_SECONDS}};
    redis_send(site->blocking, command, on_moved, site);
}

static void on_up(void *context)
{
    struct site *site = context;
    if (redis_is_up(site->blocking) && redis_is_up(site->commands))
        outage_end(&site->outage);
    LIST_EACH(link, &site->takers)
        step(link->data);
    serve_next(site);
}

static void on_down(void *context, const struct caucus_error *error)
{
    struct site *site = context;
    outage_begin(&site->outage, error);
    LIST_EACH(link, &site->takers)
        ((struct taker *)link->data)->outlasted = true;
}

static struct redis *connect_site(struct site *site)
{
    return redis_new(site->worker->loop, site->outage.url, site->tls,
                     (struct redis_listener){on_up, on_down, nullptr, site});
}

static void leave_line(struct taker *taker)
{
    struct site *site = taker->site;
    list_remove(&site->idle, &taker->idle_link);
    if (site->served != taker)
        return;
    site->served = nullptr; /* only hanging up ends the wait */
    redis_free(site->blocking);
    site->blocking = connect_site(site);
}

/* One agent's steps */

static void on_answer(void *context, const redisReply *reply)
{
    g_autofree struct question *question = context;
    struct taker *taker = question->taker;
    if (!taker)
        return;
    taker->question = nullptr;
    taker->in_doubt |= !reply;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        note_refusal(taker, reply->str);
    else if (reply)
        question->answered(taker, reply);
    step(taker);
}

static void run_script(struct taker *taker, const char *script, const char *third_key,
                       void (*answered)(struct taker *taker, const redisReply *reply))
{
    taker->question = g_new(struct question, 1);
    *taker->question = (struct question){taker, answered};
    struct redis_command command = {
        {"EVAL", script, "3", taker->list, taker->starts, third_key, taker->task}, taker->report};
    redis_send(taker->site->commands, command, on_answer, taker->question);
}

static void on_results(void *context, json_t *results)
{
    struct taker *taker = context;
    taker->working = false;
    if (!results) {
        g_clear_pointer(&taker->task, g_free);
        step(taker);
        return;
    }
    GString *lines = g_string_new(nullptr);
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        bool failed = json_is_true(json_object_get(result, "is_error"));
        taker->site->failed += failed;
        taker->site->succeeded += !failed;
        json_write(lines, result);
        g_string_append_c(lines, '\n');
    }
    taker->report = g_string_free_to_bytes(lines);
    step(taker);
}

static void on_begun(struct taker *taker, const redisReply *reply)
{
    if (!taker->wanted)
        return;
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 3 || !reply->element[1]->str) {
        list_append(&taker->site->idle, &taker->idle_link, taker);
        serve_next(taker->site);
        return;
    }
    const redisReply *task = reply->element[2];
    const char *problem = nullptr;
    if (!task->str)
        problem = "the task is too large";
    else if (reply->element[0]->integer > MOST_STARTS)
        problem = "the task was begun several times and never finished";
    taker->task = g_strdup(reply->element[1]->str);
    taker->working = true;
    taker->outlasted = taker->in_doubt = false;
    pipeline_run(taker->agent, task->str, task->len, problem, on_results, taker);
}

static void on_reported(struct taker *taker, const redisReply *)
{
    taker->refusals = 0;
    g_clear_pointer(&taker->task, g_free);
    g_clear_pointer(&taker->report, g_bytes_unref);
}

static void on_given_back(struct taker *taker, const redisReply *)
{
    taker->may_hold = false;
}

/* Does whatever is next, if anything can be done. */
static void step(struct taker *taker)
{
    struct site *site = taker->site;
    const struct caucus_config *config = site->worker->config;
    bool waits =
        list_linked(&taker->idle_link) || site->served == taker || timer_active(&taker->pause);
    if (waits || taker->question || taker->working || !redis_is_up(site->commands))
        return;
    if (taker->report) {
        run_script(taker, taker->outlasted && !taker->in_doubt ? REPORT_REGARDLESS : REPORT,
                   config->result_list, on_reported);
    } else if (taker->wanted) {
        taker->may_hold = true;
        run_script(taker, BEGIN, config->task_list, on_begun);
    } else if (taker->may_hold) {
        run_script(taker, GIVE_BACK, config->task_list, on_given_back);
    }
}

static void on_pause_over(struct timer *timer)
{
    step(OWNER(timer, struct taker, pause));
}

/* Parts */

static void *create_site(void *owner)
{
    struct worker *worker = owner;
    const struct url *url = worker->config->task_redis_url;
    struct site *site = g_new(struct site, 1);
    *site = (struct site){.worker = worker,
                          .tls = redis_tls(url, worker->config->ca_file),
                          .outage = {.log = worker->log, .name = "Redis for tasks", .url = url}};
    site->blocking = connect_site(site);
    site->commands = connect_site(site);
    return site;
}

static void destroy_site(void *part)
{
    g_autofree struct site *site = part;
    redis_free(site->blocking);
    redis_free(site->commands);
    SSL_CTX_free(site->tls);
}

static const struct part_type site_type = {create_site, destroy_site};

static void *create_taker(void *owner)
{
    struct agent *agent = owner;
    const char *queue = agent->worker->config->task_list;
    struct taker *taker = g_new(struct taker, 1);
    *taker = (struct taker){.agent = agent,
                            .site = worker_part(agent->worker, &site_type),
                            .list = g_strconcat(queue, ":taken:", agent->id, nullptr),
                            .starts = g_strconcat(queue, ":starts:", agent->id, nullptr),
                            .pause.fire = on_pause_over};
    list_append(&taker->site->takers, &taker->link, taker);
    return taker;
}

static void destroy_taker(void *part)
{
    g_autofree struct taker *taker = part;
    leave_line(taker);
    list_remove(&taker->site->takers, &taker->link);
    timer_stop(taker->site->worker->loop, &taker->pause);
    if (taker->question)
        taker->question->taker = nullptr;
    g_clear_pointer(&taker->report, g_bytes_unref);
    g_free(taker->task);
    g_free(taker->list);
    g_free(taker->starts);
}

static const struct part_type taker_type = {create_taker, destroy_taker};

/* The capability */

static bool admit(struct agent *agent, const struct script *script, struct caucus_error *error)
{
    const struct caucus_config *config = agent->worker->config;
    const char *name = program_name(agent->program);
    if (!script_has(script, "on_data"))
        return !script_has(script, "on_preprocess") ||
               fail(error, CAUCUS_SCRIPT, "%s has on_preprocess, so it needs on_data", name);
    if (g_str_equal(config->task_list, config->result_list))
        return fail(error, CAUCUS_INVALID, "REDIS_STREAM and RESULTS_STREAM name the same list");
    return config->task_redis_url || config->local_bus ||
           fail(error, CAUCUS_INVALID, "%s has on_data, so it needs REDIS_URL", name);
}

static void review(struct agent *agent)
{
    bool wanted = agent->worker->config->task_redis_url && !agent_stopping(agent) &&
                  script_has(agent->script, "on_data");
    if (!wanted && !parts_find(&agent->parts, &taker_type))
        return;
    struct taker *taker = agent_part(agent, &taker_type);
    taker->wanted = wanted;
    if (!wanted)
        leave_line(taker);
    step(taker);
}

static bool busy(struct agent *agent)
{
    const struct taker *taker = parts_find(&agent->parts, &taker_type);
    return taker && (taker->question || taker->report);
}

static void describe(struct worker *worker, struct survey *survey)
{
    static const struct metric results = {"caucus_queue_results_total",
                                          "Results of tasks from the Redis queue", "outcome"};
    const struct site *site = parts_find(&worker->parts, &site_type);
    if (!site)
        return;
    survey_counter(survey, &results, "succeeded", site->succeeded);
    survey_counter(survey, &results, "failed", site->failed);
    outage_describe(&site->outage, survey, redis_is_up(site->commands), true);
}

static void describe_agent(struct agent *agent, struct survey *survey)
{
    const struct taker *taker = parts_find(&agent->parts, &taker_type);
    if (taker && taker->wanted)
        survey_remark(survey,
                      taker->refusals ? "is refused by the Redis queue"
                                      : "takes tasks from the Redis queue",
                      taker->refusals > 0);
}

const struct capability sdk_capability = {
    .handlers = (const char *const[]){"on_preprocess", "on_data", nullptr},
    .admit = admit,
    .accept = review,
    .stop = review,
    .busy = busy,
    .describe = describe,
    .describe_agent = describe_agent,
};
