#include "cli/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/deliberator.h"
#include "core/bounds.h"
#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "deliberation/turn.h"

const struct option errand_options[] = {
    {"id", OPTION_TEXT, offsetof(struct errand_options, id), "ID",
     "Run the script as this agent (the one that the task names)", .variable = "NSED_AGENT_NAME"},
    {},
};

struct errand {
    struct turn turn;
    json_t *answer;
};

json_t *errand_read(int end, struct caucus_error *error)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    for (int byte; (byte = getchar_unlocked()) != EOF && (byte != end || text->len == 0);) {
        if (text->len == MAX_MESSAGE_BYTES) {
            fail(error, CAUCUS_TOO_LARGE, "it is larger than %d MiB", MAX_MESSAGE_BYTES / MEBIBYTE);
            return nullptr;
        }
        if (text->len > 0 || !g_ascii_isspace(byte))
            g_string_append_c(text, (char)byte);
    }
    if (text->len > 0)
        return json_parse(text->str, text->len, error);
    fail(error, CAUCUS_UNREACHABLE, "stdin has ended");
    return nullptr;
}

bool errand_write(FILE *worker, const char *text, struct caucus_error *error)
{
    return (fprintf(worker, "%s\n", text) >= 0 && fflush(worker) == 0) ||
           fail(error, CAUCUS_FAILED, "cannot write to stdout: %s", g_strerror(errno));
}

/* From here on stdout is stderr, so that not even a --trusted script can write to the worker. */
static FILE *take_stdout(struct caucus_error *error)
{
    FILE *worker = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
    if (worker)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    else
        fail(error, CAUCUS_FAILED, "cannot write to stdout: %s", g_strerror(errno));
    return worker;
}

static bool open_envelope(struct turn *turn, json_t *envelope, struct caucus_error *error)
{
    turn->context = json_object_get(envelope, "context");
    if (!action_parse(json_text_at(envelope, "phase"), &turn->action))
        return fail(error, CAUCUS_INVALID, "its phase is neither \"propose\" nor \"evaluate\"");
    if (!context_prepare(turn->context, error))
        return false;
    const char *job = g_getenv("NSED_SESSION_ID");
    if (job && !json_object_get(turn->context, "session_id"))
        json_object_set_new(turn->context, "session_id", json_lossy_string(job));
    return true;
}

static void on_answer(struct turn *turn, json_t *answer, const struct caucus_error *)
{
    OWNER(turn, struct errand, turn)->answer = json_incref(answer);
    /* The answer waits for the stop, and the worker kills a process that outlasts the budget. */
    struct caucus_host *host = turn->agent->worker->host;
    host->config->grace = fmin(host->config->grace, turn_time_left(turn));
    caucus_stop(host);
}

static char *choose_id(const struct invocation *invocation, const json_t *context)
{
    const char *chosen = ((const struct errand_options *)invocation->options)->id;
    const char *named = chosen ? chosen : json_text_at(context, "agent_id");
    return named && *named ? g_strdup(named) : cli_name_of_script(invocation->arguments->pdata[0]);
}

/* False if the script did not load. If it did and there is no answer, the log says why. */
static bool ask_script(struct errand *errand, struct invocation *invocation,
                       struct caucus_error *error)
{
    invocation->config->fixed_scripts = true;
    invocation->console->only_utf8 = true;
    struct caucus_host *host = cli_host(invocation, nullptr, nullptr, error);
    g_autofree char *id = choose_id(invocation, errand->turn.context);
    errand->turn.agent =
        host ? deliberator_load(host, invocation->arguments->pdata[0], id, error) : nullptr;
    bool loaded = errand->turn.agent != nullptr;
    if (loaded) {
        turn_begin(&errand->turn, 0);
        cli_run(host);
    }
    caucus_free(host);
    return loaded;
}

static enum exit_code serve(struct invocation *invocation, const struct courier *courier,
                            FILE *worker)
{
    struct caucus_error error;
    struct errand errand = {.turn.done = on_answer};
    json_auto_t *envelope = errand_read(courier->envelope_end, &error);
    if (!envelope || !open_envelope(&errand.turn, envelope, &error)) {
        fail(&error, CAUCUS_INVALID, "cannot use the task on stdin: %s", error.message);
        return cli_failure(&error);
    }
    if (courier->greet && !courier->greet(worker, &error))
        return cli_failure(&error);
    if (!ask_script(&errand, invocation, &error))
        return cli_failure(&error);
    json_auto_t *answer = errand.answer;
    if (!answer)
        return EXIT_FAILED;
    return courier->deliver(worker, errand.turn.action, answer, &error) ? EXIT_DONE
                                                                        : cli_failure(&error);
}

enum exit_code errand_run(struct invocation *invocation, const struct courier *courier)
{
    if (invocation->arguments->len != 1)
        return cli_usage_error(invocation, "give one script");
    if (isatty(STDIN_FILENO))
        return cli_usage_error(invocation,
                               "a quorum-rs worker runs this command, with a task on stdin. To try "
                               "the script, run: caucus deliberate %s --task TEXT",
                               (const char *)invocation->arguments->pdata[0]);
    struct caucus_error error;
    FILE *worker = take_stdout(&error);
    if (!worker)
        return cli_failure(&error);
    enum exit_code code = serve(invocation, courier, worker);
    fclose(worker);
    return code;
}
