#include "service/count.h"

#include <math.h>

#include "core/error.h"
#include "core/json.h"
#include "service/records.h"
#include "tally/settings.h"

struct count {
    /* The first worker's. */
    void (*done)(void *context, struct count_outcome *outcome);
    void *context;

    /* These pass from thread to thread, with the count. */
    struct loop *home;
    struct worker *counter;
    const struct hook_sources *sources; /* unused once the host is stopping */
    struct chore reading;
    char *task_id;
    unsigned quorum;
    GPtrArray *votes;
    struct hook_request request; /* owns its election and winners */
    json_t *outputs;
    struct count_outcome outcome;
    struct caucus_error error;
    char *traceback;
};

/* Back on the first worker */

static void hand_back(void *data)
{
    struct count *count = data;
    if (count->done)
        count->done(count->context, &count->outcome);
    letter_clear(&count->outcome.letter);
    g_free(count->outcome.report);
    g_free(count->traceback);
    g_free(count->task_id);
    g_free(count);
}

/* On the counting worker */

/* Also where the count ends early, on the first worker. */
static void finish(struct count *count)
{
    g_clear_pointer(&count->votes, g_ptr_array_unref);
    json_decref(count->request.election);
    json_decref(count->request.winners);
    json_decref(count->outputs);
    loop_post(count->home, hand_back, count);
}

static void give_up(struct count *count, const struct caucus_error *error, const char *traceback)
{
    count->error = *error;
    count->traceback = g_strdup(traceback);
    count->outcome.failed = count->request.kind;
    count->outcome.failure =
        (struct call_result){.error = &count->error, .traceback = count->traceback};
    finish(count);
}

/* `reason` says why there was no count, or is nullptr. */
static void write_report(struct count *count, json_t *payload, const char *reason)
{
    struct count_outcome *outcome = &count->outcome;
    outcome->evaluated_at = clock_format(clock_wall());
    json_auto_t *report = json_copy(count->request.election);
    json_object_update_new(report, json_pack("{s:O, s:O, s:O, s:s, s:s*}", "winners",
                                             count->request.winners, "post_award_payload", payload,
                                             "dsl_outputs", count->outputs, "evaluated_at",
                                             outcome->evaluated_at.text, "reason", reason));
    outcome->report = json_to_text(report);
    outcome->letter = letter_of_result(report);
    finish(count);
}

/* nullptr if the hook's answer has none. Lua spells an empty list as an empty object. */
static json_t *winners_in(const json_t *output)
{
    json_t *winner = json_object_get(output, "winner"), *list = json_object_get(output, "winners");
    if (winner && !json_is_null(winner))
        return json_is_string(winner) ? json_pack("[O]", winner) : nullptr;
    if (list ? json_is_object(list) && json_object_size(list) == 0 : winner != nullptr)
        return json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return nullptr;
    return json_is_array(list) ? json_incref(list) : nullptr;
}

static void call_hook(struct count *count, enum hook_kind kind);

static void on_hook_done(void *context, const struct call_result *result)
{
    static const char *const output_names[] = {[HOOK_COUNT] = "choice_evaluation_dsl",
                                               [HOOK_BREAK_TIE] = "tie_breaker_dsl",
                                               [HOOK_AWARD] = "post_awarding_dsl"};
    static const struct caucus_error no_winners = {
        CAUCUS_SCRIPT, "it must return `winners`, a list of option ids, or one as `winner`"};
    struct count *count = context;
    struct hook_request *request = &count->request;
    if (result->error) {
        give_up(count, result->error, result->traceback);
        return;
    }
    json_object_set(count->outputs, output_names[request->kind], result->value);
    if (request->kind == HOOK_AWARD) {
        write_report(count, result->value, nullptr);
        return;
    }
    json_decref(request->winners);
    request->winners = winners_in(result->value);
    bool tied =
        request->kind == HOOK_COUNT && hook_id(request->election, HOOK_BREAK_TIE) &&
        (double)json_array_size(request->winners) > fmax(settings_seats(request->election), 1);
    if (request->winners)
        call_hook(count, tied ? HOOK_BREAK_TIE : HOOK_AWARD);
    else
        give_up(count, &no_winners, nullptr);
}

static void call_hook(struct count *count, enum hook_kind kind)
{
    struct caucus_error why;
    count->request.kind = kind;
    if (!hook_call(count->counter, count->sources, &count->request, on_hook_done, count, &why))
        give_up(count, &why, nullptr);
}

static void count_votes(void *data)
{
    struct count *count = data;
    unsigned votes = count->votes->len;
    count->outputs = json_object();
    if (votes < MAX(count->quorum, 1)) {
        g_autofree char *reason =
            count->quorum
                ? g_strdup_printf("The quorum was missed: %u of the %u qualified votes needed.",
                                  votes, count->quorum)
                : g_strdup("No qualified vote was cast.");
        json_auto_t *nothing = json_object();
        count->request.winners = json_array();
        write_report(count, nothing, reason);
    } else {
        count->request.votes = count->votes;
        call_hook(count, HOOK_COUNT);
    }
}

/* Setting out */

static void read_votes(struct chore *chore, struct database *database)
{
    struct count *count = OWNER(chore, struct count, reading);
    count->request.election = records_election(database, count->task_id, nullptr);
    count->votes = records_counted_votes(database, count->task_id);
}

static void on_votes_read(struct chore *chore, const struct caucus_error *error)
{
    struct count *count = OWNER(chore, struct count, reading);
    if (error || !count->request.election || !count->done)
        finish(count);
    else
        loop_post(count->counter->loop, count_votes, count);
}

struct count *count_begin(const struct task *task,
                          void (*done)(void *context, struct count_outcome *outcome), void *context)
{
    struct service *service = task->service;
    bool small = task_is_small(task);
    struct count *count = g_new(struct count, 1);
    *count = (struct count){
        .done = done,
        .context = context,
        .home = service->loop,
        .counter = small ? service->small_counter : service->large_counter,
        .sources = &service->hooks,
        .reading = {.work = read_votes, .done = on_votes_read},
        .task_id = g_strdup(task->id),
        .quorum = task->terms.quorum,
        .outcome.failed = HOOK_KINDS,
    };
    (small ? storage_read_now : storage_read)(service->storage, &count->reading);
    return count;
}

void count_abandon(struct count *count)
{
    if (count)
        count->done = nullptr;
}
