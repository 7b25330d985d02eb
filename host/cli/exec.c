/* caucus exec: one task, by quorum-rs's exec protocol. */
#include "cli/errand.h"
#include "core/json.h"
#include "deliberation/answer.h"

static bool deliver(FILE *worker, enum action action, json_t *answer, struct caucus_error *error)
{
    json_auto_t *reply = action == PROPOSE ? json_incref(answer) : answer_list_evaluations(answer);
    g_autofree char *json = json_to_text(reply);
    /* The worker looks for the end marker before it parses, so no string may spell that. */
    g_auto(GStrv) pieces = g_strsplit(json, "NSED_END", 0);
    g_autofree char *safe = g_strjoinv("NSED\\u005fEND", pieces);
    g_autofree char *text = g_strconcat("___NSED_START___\n", safe, "\n___NSED_END___", nullptr);
    return errand_write(worker, text, error);
}

static enum exit_code exec(struct invocation *invocation)
{
    return errand_run(invocation, &(struct courier){EOF, .deliver = deliver});
}

const struct command exec_command = {
    .name = "exec",
    .usage = "SCRIPT",
    .summary = "Answer one task from a quorum-rs worker, by its exec protocol",
    .groups = ERRAND_GROUPS,
    .options = errand_options,
    .options_size = sizeof(struct errand_options),
    .run = exec,
};
