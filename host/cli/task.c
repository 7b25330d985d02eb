/* caucus task list, status, report and wait. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/io.h"
#include "cli/remote.h"
#include "cli/report_view.h"
#include "core/backoff.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "voting/documents.h"

#define CLEAR_LINE "\r\033[K"

struct task_options {
    bool json;
    double timeout;
    char *status;
};

#define JSON_OPTION                                                                                \
    {"json", OPTION_SWITCH, offsetof(struct task_options, json), .help = "Print JSON"}
#define TIMEOUT_OPTION(seconds, words)                                                             \
    {"timeout", OPTION_PERIOD, offsetof(struct task_options, timeout),                             \
     "SECONDS", words,         .initial = (seconds)}

static const struct option list_options[] = {
    {"status", OPTION_TEXT, offsetof(struct task_options, status), "STATUS",
     .help = "Only tasks that are scheduled, started or complete"},
    JSON_OPTION,
    TIMEOUT_OPTION(REMOTE_SECONDS, "How long to keep trying"),
    {},
};

/* The same, less --status. */
#define READ_OPTIONS (list_options + 1)

static const struct option wait_options[] = {
    JSON_OPTION,
    TIMEOUT_OPTION(nullptr, "Give up after this long (never)"),
    {},
};

static const char *only_task_id(const struct invocation *invocation)
{
    if (invocation->arguments->len <= 1)
        return remote_task_id(invocation);
    cli_usage_error(invocation, "give one task's id");
    return nullptr;
}

static json_t *ask_about(const struct invocation *invocation, enum route route, double timeout,
                         struct caucus_error *error)
{
    const struct task_options *chosen = invocation->options;
    struct question question = {route, .subject = invocation->arguments->pdata[0],
                                .brief = route != ROUTE_REPORT || !chosen->json};
    return remote_ask(invocation, &question, timeout, error);
}

static const char *status_text(const json_t *status)
{
    return json_is_string(status) ? json_string_value(status) : "none";
}

/* list */

static void append_cell(GString *out, const char *text, size_t width)
{
    size_t end = out->len + width;
    text_append_printable(out, text ? text : "-");
    while (out->len < end)
        g_string_append_c(out, ' ');
    g_string_append(out, width ? "  " : "\n");
}

static void append_row(GString *out, const char *id, const char *status, const char *created,
                       const char *creator)
{
    append_cell(out, id, strlen("task_3f9c6d2e"));
    append_cell(out, status, strlen("scheduled"));
    append_cell(out, created, strlen("2027-03-01T09:05:00.000000"));
    append_cell(out, creator, 0);
}

static int oldest_first(const void *first, const void *second)
{
    return g_strcmp0(json_text_at(*(json_t *const *)first, "creation_time"),
                     json_text_at(*(json_t *const *)second, "creation_time"));
}

static enum exit_code list(struct invocation *invocation)
{
    static const char *const statuses[] = {"scheduled", "started", "complete", nullptr};
    const struct task_options *chosen = invocation->options;
    if (invocation->arguments->len > 0)
        return cli_usage_error(invocation, "it takes no arguments");
    if (chosen->status && !g_strv_contains(statuses, chosen->status))
        return cli_usage_error(invocation, "--status must be scheduled, started or complete");

    json_auto_t *filter = json_pack("{s:s*}", "status", chosen->status);
    g_autofree char *body = json_to_text(filter);
    struct question question = {ROUTE_QUERY, "social_task_core_data", .body = body, .brief = true};
    struct caucus_error error = {CAUCUS_BAD_REPLY, "the voting service's answer is no list"};
    json_auto_t *tasks = remote_ask(invocation, &question, chosen->timeout, &error);
    if (!json_is_array(tasks))
        return cli_failure(&error);
    json_array_sort(tasks, oldest_first);
    if (chosen->json)
        return cli_print_json(tasks);

    g_autoptr(GString) out = g_string_new(nullptr);
    append_row(out, "TASK", "STATUS", "CREATED", "BY");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        append_row(out, json_text_at(task, "social_task_id"), json_text_at(task, "status"),
                   json_text_at(task, "creation_time"),
                   json_text_at(task, "created_by_subject_id"));
    }
    return cli_print(out);
}

/* status and report */

static enum exit_code show_status(struct invocation *invocation)
{
    const struct task_options *chosen = invocation->options;
    if (!only_task_id(invocation))
        return EXIT_USAGE;
    struct caucus_error error;
    json_auto_t *status = ask_about(invocation, ROUTE_STATUS, chosen->timeout, &error);
    if (!status)
        return cli_failure(&error);
    json_auto_t *answer = json_pack("{s:O}", "status", status);
    g_autoptr(GString) out = g_string_new(nullptr);
    append_cell(out, status_text(status), 0);
    return chosen->json ? cli_print_json(answer) : cli_print(out);
}

static enum exit_code print_report(const struct invocation *invocation, double timeout)
{
    const struct task_options *chosen = invocation->options;
    const char *id = invocation->arguments->pdata[0];
    struct caucus_error error;
    json_auto_t *report = ask_about(invocation, ROUTE_REPORT, timeout, &error);
    if (!report)
        return cli_failure(&error);
    if (!report_names_task(report, id)) {
        fail(&error, CAUCUS_FAILED, "the task is not complete; try: caucus task wait %s", id);
        return cli_failure(&error);
    }
    if (chosen->json)
        return cli_print_json(report);
    g_autoptr(GString) out = g_string_new(nullptr);
    report_append(out, report, console_has_colour(stdout));
    return cli_print(out);
}

static enum exit_code show_report(struct invocation *invocation)
{
    const struct task_options *chosen = invocation->options;
    return only_task_id(invocation) ? print_report(invocation, chosen->timeout) : EXIT_USAGE;
}

/* wait */

struct progress {
    bool on_terminal;
    bool costly;  /* the service sends only whole bundles */
    json_t *told; /* the failures that have been shown, as keys */
};

static void append_failures(GString *out, const json_t *bundle, json_t *told)
{
    const char *function;
    json_t *failure;
    json_object_foreach(json_object_get(bundle, "hook_failures"), function, failure) {
        const char *hook = json_text_at(failure, "hook"), *why = json_text_at(failure, "error");
        g_autofree char *text = g_strdup_printf("the %s hook %s is failing: %s", function,
                                                hook ? hook : "-", why ? why : "-");
        if (json_object_get(told, text))
            continue;
        json_object_set_new(told, text, json_true());
        append_cell(g_string_append(out, "caucus: "), text, 0);
    }
}

static void append_turnout(GString *out, const json_t *bundle)
{
    const json_t *task = json_object_get(bundle, "task");
    if (bundle)
        g_string_append_printf(out, ", votes: %zu", report_vote_count(bundle));
    if (g_strcmp0(json_text_at(task, "social_task_access_type"), "private") == 0)
        g_string_append_printf(out, " of %zu", json_array_size(json_object_get(task, "org_ids")));
}

static void show_progress(const struct invocation *invocation, const json_t *status,
                          struct progress *progress)
{
    if (progress->costly && !progress->on_terminal)
        return;
    struct caucus_error ignored;
    json_auto_t *bundle = ask_about(invocation, ROUTE_BUNDLE, 1, &ignored);
    progress->costly = bundle && !json_object_get(bundle, "vote_count");
    g_autoptr(GString) out = g_string_new(progress->on_terminal ? CLEAR_LINE : "");
    append_failures(out, bundle, progress->told);
    if (progress->on_terminal) {
        text_append_printable(out, status_text(status));
        append_turnout(out, bundle);
    }
    fputs(out->str, stderr);
}

static bool await_completion(const struct invocation *invocation, double deadline,
                             struct progress *progress, struct caucus_error *error)
{
    struct backoff pace = {0.02, fmin(invocation->config->poll_seconds, 1)};
    for (unsigned polls = 1;; polls++) {
        /* The last poll too gets time for an answer. */
        json_auto_t *status =
            ask_about(invocation, ROUTE_STATUS, fmax(deadline - clock_steady(), 1), error);
        if (!status || strcmp(status_text(status), "complete") == 0)
            return status != nullptr;
        show_progress(invocation, status, progress);
        if (clock_steady() >= deadline)
            return fail(error, CAUCUS_TIMEOUT, "timed out; the task's status is still %s",
                        status_text(status));
        double pause = fmin(backoff_delay(pace, polls), fmax(deadline - clock_steady(), 0));
        g_usleep((gulong)(pause * G_USEC_PER_SEC));
    }
}

static enum exit_code wait_for_report(struct invocation *invocation)
{
    const struct task_options *chosen = invocation->options;
    if (!only_task_id(invocation))
        return EXIT_USAGE;
    double timeout = chosen->timeout > 0 ? chosen->timeout : INFINITY;
    json_auto_t *told = json_object();
    struct progress progress = {isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
                                .told = told};
    struct caucus_error error;
    bool complete = await_completion(invocation, clock_steady() + timeout, &progress, &error);
    if (progress.on_terminal)
        fputs(CLEAR_LINE, stderr);
    return complete ? print_report(invocation, fmax(timeout, 1)) : cli_failure(&error);
}

#define TASK_COMMAND(word, arguments, words, table, function)                                      \
    {.name = "task " word,                                                                         \
     .usage = (arguments),                                                                         \
     .summary = (words),                                                                           \
     .groups = CONFIG_CLIENT | CONFIG_NETWORK,                                                     \
     .options = (table),                                                                           \
     .options_size = sizeof(struct task_options),                                                  \
     .run = (function)}

const struct command task_list_command = TASK_COMMAND(
    "list", "[--status STATUS] [--json]", "List a voting service's tasks", list_options, list);
const struct command task_status_command =
    TASK_COMMAND("status", "TASK [--json]", "Print a task's status", READ_OPTIONS, show_status);
const struct command task_report_command = TASK_COMMAND(
    "report", "TASK [--json]", "Print a finished task's report", READ_OPTIONS, show_report);
const struct command task_wait_command = TASK_COMMAND(
    "wait", "TASK [--timeout SECONDS] [--json]",
    "Wait until a task is complete, and print its report", wait_options, wait_for_report);
