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
    {                                                                                              \
        "json", OPTION_SWITCH, offsetof(struct task_options, json), .help = "Print JSON"           \
    }
#define TIMEOUT_OPTION(seconds, words)                                                             \
    {                                                                                              \
        "timeout", OPTION_PERIOD, offsetof(struct task_options, timeout), "SECONDS", words,        \
            .initial = (seconds)                                                                   \
    }

static const struct option list_options[] = {
    {"status", OPTION_TEXT, offsetof(struct task_options, status), "STATUS",
     .help = "Only tasks that are scheduled, started or complete"},
    JSON_OPTION,
    TIMEOUT_OPTION(REMOTE_SECONDS, "How long to keep trying"),
    {0},
};

/* The same, less --status. */
#define READ_OPTIONS (list_options + 1)

static const struct option wait_options[] = {
    JSON_OPTION,
    TIMEOUT_OPTION(NULL, "Give up after this long (never)"),
    {0},
};

static const char *only_task_id(const struct invocation *invocation)
{
    if (invocation->arguments->len <= 1)
        return remote_task_id(invocation);
    cli_usage_error(invocation, "give one task's id");
    return NULL;
}

static json_t *ask_about(const struct invocation *invocation, enum route route, double timeout,
                         struct caucus_error *error)
{
    struct question question = {route, .subject = invocation->arguments->pdata[0]};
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

static enum exit_code list(struct invocation *invocation)
{
    static const char *const statuses[] = {"scheduled", "started", "complete", NULL};
    const struct task_options *chosen = invocation->options;
    if (invocation->arguments->len > 0)
        return cli_usage_error(invocation, "it takes no arguments");
    if (chosen->status && !g_strv_contains(statuses, chosen->status))
        return cli_usage_error(invocation, "--status must be scheduled, started or complete");

    json_auto_t *filter = json_pack("{s:s*}", "status", chosen->status);
    g_autofree char *body = json_to_text(filter);
    struct question question = {ROUTE_QUERY, "social_task_core_data", .body = body};
    struct caucus_error error = {CAUCUS_BAD_REPLY, "the voting service's answer is no list"};
    json_auto_t *tasks = remote_ask(invocation, &question, chosen->timeout, &error);
    if (!json_is_array(tasks))
        return cli_failure(&error);
    if (chosen->json)
        return cli_print_json(tasks);

    g_autoptr(GString) out = g_string_new(NULL);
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
    g_autoptr(GString) out = g_string_new(NULL);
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
    g_autoptr(GString) out = g_string_new(NULL);
    report_append(out, report, console_has_colour(stdout));
    return cli_print(out);
}

static enum exit_code show_report(struct invocation *invocation)
{
    const struct task_options *chosen = invocation->options;
    return only_task_id(invocation) ? print_report(invocation, chosen->timeout) : EXIT_USAGE;
}

/* wait */

/* A bundle is large, so only a terminal is worth one. */
static void show_progress(const struct invocation *invocation, const json_t *status)
{
    struct caucus_error ignored;
    json_auto_t *bundle = ask_about(invocation, ROUTE_BUNDLE, 1, &ignored);
    const json_t *task = json_object_get(bundle, "task");
    g_autoptr(GString) line = g_string_new(CLEAR_LINE);
    text_append_printable(line, status_text(status));
    if (bundle)
        g_string_append_printf(line, ", votes: %zu",
                               json_array_size(json_object_get(bundle, "votes")));
    if (g_strcmp0(json_text_at(task, "social_task_access_type"), "private") == 0)
        g_string_append_printf(line, " of %zu", json_array_size(json_object_get(task, "org_ids")));
    (void)fputs(line->str, stderr);
}

static bool await_completion(const struct invocation *invocation, double deadline, bool progress,
                             struct caucus_error *error)
{
    struct backoff pace = {0.02, fmin(invocation->config->poll_seconds, 1)};
    for (unsigned polls = 1;; polls++) {
        /* The last poll too gets time for an answer. */
        json_auto_t *status =
            ask_about(invocation, ROUTE_STATUS, fmax(deadline - clock_steady(), 1), error);
        if (!status || strcmp(status_text(status), "complete") == 0)
            return status != NULL;
        if (clock_steady() >= deadline)
            return fail(error, CAUCUS_TIMEOUT, "timed out; the task's status is still %s",
                        status_text(status));
        if (progress)
            show_progress(invocation, status);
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
    bool progress = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    struct caucus_error error;
    bool complete = await_completion(invocation, clock_steady() + timeout, progress, &error);
    if (progress)
        (void)fputs(CLEAR_LINE, stderr);
    return complete ? print_report(invocation, fmax(timeout, 1)) : cli_failure(&error);
}

#define TASK_COMMAND(word, arguments, words, table, function)                                      \
    {                                                                                              \
        .name = "task " word, .usage = (arguments), .summary = (words),                            \
        .groups = CONFIG_CLIENT | CONFIG_NETWORK, .options = (table),                              \
        .options_size = sizeof(struct task_options), .run = (function)                             \
    }

const struct command task_list_command = TASK_COMMAND(
    "list", "[--status STATUS] [--json]", "List a voting service's tasks", list_options, list);
const struct command task_status_command =
    TASK_COMMAND("status", "TASK [--json]", "Print a task's status", READ_OPTIONS, show_status);
const struct command task_report_command = TASK_COMMAND(
    "report", "TASK [--json]", "Print a finished task's report", READ_OPTIONS, show_report);
const struct command task_wait_command = TASK_COMMAND(
    "wait", "TASK [--timeout SECONDS] [--json]",
    "Wait until a task is complete, and print its report", wait_options, wait_for_report);
