/* caucus deliberate: a whole deliberation in this process. */
#include <math.h>

#include "cli/cli.h"
#include "cli/console.h"
#include "cli/deliberator.h"
#include "cli/io.h"
#include "cli/report_view.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "deliberation/council.h"

enum { DEFAULT_PEERS = 3, THOUSANDTHS = 1000 };

struct deliberate_options {
    char *task;
    unsigned rounds;
    bool json;
};

#define FIELD(name) offsetof(struct deliberate_options, name)

static const struct option options[] = {
    {"task", OPTION_TEXT, FIELD(task), "TEXT", .help = "What to deliberate on"},
    {"rounds", OPTION_COUNT, FIELD(rounds), "N", "Rounds at most", .initial = "3"},
    {"json", OPTION_SWITCH, FIELD(json), nullptr,
     .help = "Print only the report on stdout, and what scripts print on stderr"},
    {},
};

struct hearing {
    struct caucus_host *host;
    const struct deliberate_options *chosen;
    bool over;
};

/* Showing */

static void append_absent(GString *out, const json_t *absences, const char *verb)
{
    for (size_t i = 0; i < json_array_size(absences); i++) {
        const json_t *absence = json_array_get(absences, i);
        g_string_append(out, "  ");
        text_append_printable(out, json_text_at(absence, "agent_id"));
        g_string_append_printf(out, " %s %s\n", verb, json_text_at(absence, "action"));
    }
}

static void append_scores(GString *out, const json_t *record)
{
    json_auto_t *scores = json_object();
    json_auto_t *winners = json_pack("[O*]", json_object_get(record, "winner"));
    const json_t *proposals = json_object_get(record, "proposals");
    for (size_t i = 0; i < json_array_size(proposals); i++) {
        const json_t *entry = json_array_get(proposals, i);
        double score = json_number_value(json_object_get(entry, "aggregated_score"));
        json_object_set_new(scores, json_text_at(entry, "agent_id"),
                            json_real(round(score * THOUSANDTHS) / THOUSANDTHS + 0.0)); /* not -0 */
    }
    report_append_count(out, scores, winners, nullptr, console_has_colour(stdout));
}

static void print_round(const json_t *record)
{
    g_autoptr(GString) out = g_string_new(nullptr);
    g_string_printf(out, "Round %d\n", (int)json_integer_value(json_object_get(record, "round")));
    append_absent(out, json_object_get(record, "skipped"), "did not");
    append_absent(out, json_object_get(record, "failures"), "failed to");
    append_scores(out, record);
    if (json_is_true(json_object_get(record, "tied")))
        g_string_append(out, "It is a tie, which goes to the last agent listed.\n");
    puts(out->str);
    fflush(stdout);
}

static enum exit_code print_answer(const json_t *report)
{
    g_autoptr(GString) out = g_string_new("The answer, by ");
    text_append_printable(out, json_text_at(report, "best_proposal_author"));
    g_string_append(out, json_is_true(json_object_get(report, "converged"))
                             ? ":\n\n    "
                             : ", on which the agents did not converge:\n\n    ");
    console_append_lines(out, json_string_value(json_object_get(report, "best_proposal_content")));
    return cli_print(g_string_append_c(out, '\n'));
}

static enum exit_code conclude(const struct hearing *hearing, const json_t *report)
{
    struct caucus_error error;
    bool answered = json_object_get(report, "best_proposal_author") != nullptr;
    if (hearing->over && answered)
        return hearing->chosen->json ? cli_print_json(report) : print_answer(report);
    if (hearing->over && hearing->chosen->json)
        cli_print_json(report);
    fail(&error, CAUCUS_FAILED, "%s",
         hearing->over ? "there is no answer: nothing was proposed, or nothing was scored"
                       : "stopped before the end");
    return cli_failure(&error);
}

/* Running */

static void on_round(void *context, json_t *record, bool last)
{
    struct hearing *hearing = context;
    if (!hearing->chosen->json)
        print_round(record);
    hearing->over = last;
    if (last)
        caucus_stop(hearing->host);
}

static bool is_taken(const GPtrArray *agents, const char *id)
{
    for (unsigned i = 0; i < agents->len; i++)
        if (g_str_equal(((const struct agent *)agents->pdata[i])->id, id))
            return true;
    return false;
}

/* After the script, and numbered if that name is taken. */
static char *name_next(const GPtrArray *agents, const char *path)
{
    g_autofree char *name = cli_name_of_script(path);
    char *id = g_strdup(name);
    for (unsigned number = 2; is_taken(agents, id); number++) {
        g_free(id);
        id = g_strdup_printf("%s-%u", name, number);
    }
    return id;
}

static bool load_agents(GPtrArray *agents, struct caucus_host *host, const GPtrArray *scripts,
                        struct caucus_error *error)
{
    bool alone = scripts->len == 1;
    while (agents->len < (alone ? DEFAULT_PEERS : scripts->len)) {
        const char *path = scripts->pdata[alone ? 0 : agents->len];
        g_autofree char *id =
            alone ? g_strdup_printf("agent-%c", 'a' + (int)agents->len) : name_next(agents, path);
        struct agent *agent = deliberator_load(host, path, id, error);
        if (!agent)
            return false;
        g_ptr_array_add(agents, agent);
    }
    return true;
}

static enum exit_code hold(struct invocation *invocation)
{
    const struct deliberate_options *chosen = invocation->options;
    struct caucus_error error;
    struct hearing hearing = {cli_host(invocation, nullptr, nullptr, &error), .chosen = chosen};
    g_autoptr(GPtrArray) agents = g_ptr_array_new();
    if (!hearing.host || !load_agents(agents, hearing.host, invocation->arguments, &error)) {
        caucus_free(hearing.host);
        return cli_failure(&error);
    }
    struct council *council = council_new(
        &(struct council_plan){agents, chosen->task, chosen->rounds, on_round, &hearing});
    cli_run(hearing.host);
    caucus_free(hearing.host);
    enum exit_code code = conclude(&hearing, council_report(council));
    council_free(council);
    return code;
}

static enum exit_code deliberate(struct invocation *invocation)
{
    const struct deliberate_options *chosen = invocation->options;
    if (invocation->arguments->len == 0 || invocation->arguments->len > MAX_COUNCIL_AGENTS)
        return cli_usage_error(invocation, "give a script, or one for each of up to %d agents",
                               MAX_COUNCIL_AGENTS);
    if (!chosen->task)
        return cli_usage_error(invocation, "say what to deliberate on with --task TEXT");
    if (!g_utf8_validate(chosen->task, -1, nullptr))
        return cli_usage_error(invocation, "--task: the text is not UTF-8");
    if (chosen->rounds > MAX_COUNCIL_ROUNDS)
        return cli_usage_error(invocation, "--rounds: at most %d", MAX_COUNCIL_ROUNDS);
    invocation->config->fixed_scripts = true;
    if (chosen->json)
        invocation->console->output = stderr;
    return hold(invocation);
}

const struct command deliberate_command = {
    .name = "deliberate",
    .usage = "SCRIPT... --task TEXT [--rounds N] [--json]",
    .summary = "Have scripts propose and evaluate on this machine, with no servers",
    .groups = CONFIG_SCRIPTS | CONFIG_NETWORK,
    .options = options,
    .options_size = sizeof(struct deliberate_options),
    .run = deliberate,
};
