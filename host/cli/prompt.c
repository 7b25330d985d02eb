/* caucus prompt: prompts an agent on NATS, and prints its reply as it arrives. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/caller.h"
#include "cli/io.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "fabric/consultation.h"

constexpr double GLANCE_SECONDS = 0.05;

struct prompt_options {
    double timeout;
    bool json;
};

static const struct option options[] = {
    {"timeout", OPTION_PERIOD, offsetof(struct prompt_options, timeout), "SECONDS",
     "Time for the whole reply", .initial = "600"},
    {"json", OPTION_SWITCH, offsetof(struct prompt_options, json),
     .help = "Print one JSON object at the end"},
    {},
};

static char *quoted(const char *text)
{
    json_auto_t *string = json_lossy_string(text);
    return json_to_text(string);
}

/* Lines and tabs are the reply's own layout; any other control is spelt out. */
static bool print_text(const json_t *string)
{
    g_autoptr(GString) out = g_string_new(nullptr);
    const char *at = json_string_value(string), *end = at + json_string_length(string);
    for (; at < end; at = g_utf8_next_char(at)) {
        char character[8] = {};
        memcpy(character, at, (size_t)(g_utf8_next_char(at) - at));
        if (*at == '\n' || *at == '\t')
            g_string_append_c(out, *at);
        else if (*at != '\r' || at[1] != '\n')
            text_append_printable(out, character);
    }
    return cli_print(out) == EXIT_DONE;
}

static void note(const char *lead, const char *text)
{
    g_autoptr(GString) line = g_string_new(lead);
    append_blanked(line, text);
    fprintf(stderr, "%s\n", line->str);
}

/* The agent's questions, which the input answers in order. */
struct questions {
    struct loop *loop;
    GQueue waiting;
    bool shown; /* the first */
    struct timer glance;
};

static void on_glance(struct timer *timer)
{
    loop_quit(OWNER(timer, struct questions, glance)->loop);
}

/* As JSON. nullptr for a blank line or the end of the input. */
static char *read_answer()
{
    char *line = nullptr;
    bool given = getline(&line, &(size_t){}, stdin) > 0 && *g_strstrip(line);
    char *answer = given ? quoted(line) : nullptr;
    free(line);
    return answer;
}

/* Answers while there is input. The agent may go on without it, so the loop must go on too; and
 * libuv cannot watch a file, nor anything else without making it non-blocking for the shell. */
static bool attend(struct questions *questions, struct consultation *consultation,
                   struct caucus_error *error)
{
    for (const json_t *first; (first = g_queue_peek_head(&questions->waiting));) {
        if (!questions->shown)
            note("? ", json_string_value(json_object_get(first, "text")));
        questions->shown = poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, 0) != 1;
        if (questions->shown) {
            timer_start(questions->loop, &questions->glance, GLANCE_SECONDS);
            break;
        }
        json_auto_t *question = g_queue_pop_head(&questions->waiting);
        g_autofree char *text = read_answer();
        if (!consultation_answer(consultation, json_text_at(question, "reply_subject"),
                                 (struct content){.text = text}, error))
            return false;
    }
    return true;
}

static bool listen_to(struct consultation *consultation, struct questions *questions, bool as_json,
                      struct caucus_error *error)
{
    for (;;) {
        json_auto_t *chunk = consultation_take(consultation);
        const struct caucus_error *outcome = consultation_outcome(consultation);
        if (!chunk && outcome) {
            *error = *outcome;
            return outcome->code == CAUCUS_OK;
        }
        if (!chunk) {
            if (!attend(questions, consultation, error))
                return false;
            loop_run(questions->loop);
        } else if (json_object_get(chunk, "reply_subject")) {
            g_queue_push_tail(&questions->waiting, json_incref(chunk));
        } else if (!as_json && !print_text(json_object_get(chunk, "text"))) {
            return fail(error, CAUCUS_CANCELLED, "stdout takes no more");
        }
    }
}

static bool follow(struct loop *loop, struct consultation *consultation, bool as_json,
                   struct caucus_error *error)
{
    struct questions questions = {loop, .glance.fire = on_glance};
    bool whole = listen_to(consultation, &questions, as_json, error);
    timer_stop(loop, &questions.glance);
    while (questions.waiting.length)
        json_decref(g_queue_pop_head(&questions.waiting));
    return whole;
}

static enum exit_code conclude(const json_t *reply, bool as_json)
{
    json_t *references = json_object_get(reply, "references");
    json_auto_t *summary =
        json_pack("{sO sO sO}", "root", json_object_get(reply, "root_id"), "text",
                  json_object_get(reply, "text"), "references", references);
    g_autoptr(GString) line_end = g_string_new("\n");
    enum exit_code code = as_json ? print_peer_json(summary) : cli_print(line_end);
    size_t count = json_array_size(references);
    if (count > 0)
        note("reference: ", json_string_value(json_array_get(references, count - 1)));
    return code;
}

static enum exit_code break_off(const json_t *reply, bool as_json, const struct caucus_error *error)
{
    if (error->code == CAUCUS_CANCELLED) /* cli_print has said what there is to say */
        return EXIT_FAILED;
    if (!as_json && json_string_length(json_object_get(reply, "text")) > 0)
        putchar('\n');
    fflush(stdout);
    return caller_failure("no reply: ", error);
}

static void on_progress(void *loop)
{
    loop_quit(loop);
}

static char *prompt_text(const struct invocation *invocation)
{
    GString *text = g_string_new(nullptr);
    for (unsigned i = 1; i < invocation->arguments->len; i++)
        g_string_append_printf(text, "%s%s", i > 1 ? " " : "",
                               (char *)invocation->arguments->pdata[i]);
    return g_string_free(text, FALSE);
}

static enum exit_code converse(struct caller *caller, const struct invocation *invocation)
{
    const struct prompt_options *chosen = invocation->options;
    json_auto_t *agent = caller_discover(caller, invocation->arguments->pdata[0]);
    if (!agent)
        return EXIT_FAILED;
    g_autoptr(GString) whom = g_string_new(json_text_at(agent, "address"));
    append_identity(g_string_append(whom, " ("), agent);
    note("→ ", g_string_append_c(whom, ')')->str);

    g_autofree char *text = prompt_text(invocation), *json = quoted(text);
    struct consultation_request request = {agent,
                                           {.text = json},
                                           .timeout = chosen->timeout,
                                           .silence = SILENCE_SECONDS,
                                           .progress = on_progress,
                                           .context = caller->loop};
    struct caucus_error error;
    struct consultation *consultation = consultation_start(caller->fabric, &request, &error);
    if (!consultation)
        return caller_failure("not sent: ", &error);
    note("root ", consultation_trace(consultation)->root.text);
    bool whole = follow(caller->loop, consultation, chosen->json, &error);
    json_auto_t *reply = consultation_reply(consultation);
    consultation_free(consultation);
    return whole ? conclude(reply, chosen->json) : break_off(reply, chosen->json, &error);
}

static enum exit_code run(struct invocation *invocation)
{
    g_autofree char *text = prompt_text(invocation);
    if (!*text)
        return cli_usage_error(invocation, "give an address or a kind, and then the prompt");
    if (!g_utf8_validate(text, -1, nullptr))
        return cli_usage_error(invocation, "the prompt is not UTF-8");
    setvbuf(stdin, nullptr, _IONBF, 0); /* or poll would not see the lines in the buffer */
    return caller_run(invocation, converse);
}

const struct command prompt_command = {
    .name = "prompt",
    .usage = "ADDRESS|KIND TEXT...",
    .summary = "Prompt an agent on NATS; a line of input answers each of its questions",
    .groups = CONFIG_NATS,
    .options = options,
    .options_size = sizeof(struct prompt_options),
    .run = run,
};
