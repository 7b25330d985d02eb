/* caucus vote: casts one ballot. */
#include <string.h>

#include "cli/io.h"
#include "cli/remote.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "service/hooks.h"
#include "tally/ballot_file.h"
#include "tally/settings.h"
#include "voting/ballot.h"

struct vote_options {
    char *id, *data;
    GPtrArray *scores;
    bool approve, unchecked, json;
    double timeout;
};

#define FIELD(name) offsetof(struct vote_options, name)

static const struct option options[] = {
    {"id", OPTION_TEXT, FIELD(id), "ID", "The voter", .variable = "SUBJECT_ID"},
    {"approve", OPTION_SWITCH, FIELD(approve), .help = "Approve the options, and do not rank them"},
    {"score", OPTION_PAIRS, FIELD(scores), "OPTION=NUMBER", .help = "A score"},
    {"data", OPTION_TEXT, FIELD(data), "JSON", .help = "The whole vote_data"},
    {"unchecked", OPTION_SWITCH, FIELD(unchecked),
     .help = "Do not check the ballot against the task first; allows a write-in"},
    {"json", OPTION_SWITCH, FIELD(json), .help = "Print the service's answer"},
    {"timeout", OPTION_PERIOD, FIELD(timeout), "SECONDS", "How long to keep trying",
     .initial = REMOTE_SECONDS},
    {},
};

/* The ballot */

static json_t *from_scores(const GPtrArray *pairs, struct caucus_error *error)
{
    json_auto_t *scores = json_object();
    for (unsigned i = 0; i < pairs->len; i++) {
        const char *pair = pairs->pdata[i], *equals = strrchr(pair, '=');
        json_auto_t *score = json_parse(equals + 1, strlen(equals + 1), nullptr);
        if (!json_is_number(score) ||
            json_object_setn(scores, pair, (size_t)(equals - pair), score) != 0 ||
            json_object_size(scores) != i + 1) {
            fail(error, CAUCUS_INVALID, "--score %s: give each option one number", pair);
            return nullptr;
        }
    }
    return json_pack("{s:O}", "scores", scores);
}

static json_t *from_words(const GPtrArray *words, bool approve, struct caucus_error *error)
{
    json_auto_t *ids = json_array();
    g_autoptr(GHashTable) seen = text_table_new();
    for (unsigned i = 1; i < words->len; i++) {
        if (!g_hash_table_add(seen, words->pdata[i])) {
            fail(error, CAUCUS_INVALID, "option '%s' appears twice", (char *)words->pdata[i]);
            return nullptr;
        }
        json_array_append_new(ids, json_lossy_string(words->pdata[i]));
    }
    if (approve)
        return json_pack("{s:O}", "approved", ids);
    /* The first choice goes along with a ranking, for a rule that reads nothing else. */
    return json_pack("{s:O, s:O*}", "selected_option", json_array_get(ids, 0), "ranking",
                     json_array_size(ids) > 1 ? ids : nullptr);
}

static json_t *choice_of(const struct invocation *invocation, struct caucus_error *error)
{
    const struct vote_options *chosen = invocation->options;
    if (chosen->scores->len > 0)
        return from_scores(chosen->scores, error);
    if (!chosen->data)
        return from_words(invocation->arguments, chosen->approve, error);
    json_t *choice = json_parse(chosen->data, strlen(chosen->data), error);
    if (!choice)
        fail(error, error->code, "--data: %s", error->message);
    return choice;
}

/* The rule whose ballots the task's check wants, if it has the name of a stock one. */
static const struct rule *checking_rule(const json_t *bundle)
{
    json_auto_t *election =
        json_pack("{s:O*}", "evaluation_spec", json_object_get(bundle, "evaluation_input"));
    const char *id = hook_id(election, HOOK_CHECK);
    g_autofree char *name = hook_name(id ? id : "");
    return rule_find(strcmp(name, "vote-option-is-valid") == 0 ? "plurality" : name, nullptr);
}

static bool check_range(const json_t *choice, const json_t *bundle, struct caucus_error *error)
{
    struct score_range range = settings_score_range(
        bundle, json_object_get(json_object_get(bundle, "evaluation_input"), "voting_pqt"));
    const char *option;
    json_t *score;
    json_object_foreach(json_object_get(choice, "scores"), option, score)
        if (json_number_value(score) < range.least || json_number_value(score) > range.most)
            return fail(error, CAUCUS_REFUSED,
                        "not sent, since the score of '%s' must be from %.15g to %.15g", option,
                        range.least, range.most);
    return true;
}

static bool check_kind(const json_t *choice, const json_t *bundle, struct caucus_error *error)
{
    const struct rule *rule = checking_rule(bundle);
    if (!rule)
        return true;
    json_auto_t *report = json_pack("{s:[O]}", "votes", choice);
    struct ballot_file file = {.ballots = ballots_new(rule)};
    bool readable = ballot_file_read_json(&file, report, error);
    ballots_free(file.ballots);
    if (!readable)
        return fail(error, CAUCUS_REFUSED, "not sent, since %s would disqualify %s", rule->name,
                    error->message);
    return !rule_reads(rule, FIELD_SCORES) || check_range(choice, bundle, error);
}

/* A vote that is disqualified is spent, so a slip of the finger must not get that far. */
static char *checked_ballot(const struct invocation *invocation, const json_t *choice,
                            struct caucus_error *error)
{
    const struct vote_options *chosen = invocation->options;
    if (chosen->unchecked)
        return ballot_from_choice(choice, nullptr, error);
    struct question question = {ROUTE_BUNDLE, .subject = invocation->arguments->pdata[0],
                                .brief = true};
    json_auto_t *bundle = remote_ask(invocation, &question, chosen->timeout, error);
    if (!bundle)
        return nullptr;
    if (g_strcmp0(json_text_at(json_object_get(bundle, "task"), "status"), "complete") == 0) {
        fail(error, CAUCUS_REFUSED, "the task is complete, and takes no more votes");
        return nullptr;
    }
    const json_t *spec = json_object_get(bundle, "subject_spec");
    g_autofree char *ballot =
        ballot_from_choice(choice, json_object_get(spec, "voting_options_map"), error);
    return ballot && check_kind(choice, bundle, error) ? g_steal_pointer(&ballot) : nullptr;
}

/* Sending it */

static json_t *send_vote(const struct invocation *invocation, struct caucus_error *error)
{
    const struct vote_options *chosen = invocation->options;
    json_auto_t *choice = choice_of(invocation, error);
    g_autofree char *ballot = choice ? checked_ballot(invocation, choice, error) : nullptr;
    if (!ballot)
        return nullptr;
    g_autoptr(GString) body = g_string_new(nullptr);
    struct vote_id id = vote_id_new();
    vote_write(body, id.text, invocation->arguments->pdata[0], chosen->id, ballot);
    return remote_ask(invocation, &(struct question){ROUTE_VOTE, .body = body->str},
                      chosen->timeout, error);
}

static enum exit_code report(const json_t *answer, bool json)
{
    enum verdict verdict = verdict_of(200, answer);
    g_autoptr(GString) line = g_string_new(verdict == VERDICT_QUALIFIED ? "qualified\n" : "");
    enum exit_code code = json ? cli_print_json(answer) : cli_print(line);
    if (verdict == VERDICT_QUALIFIED)
        return code;
    const char *reason = json_text_at(answer, "reason");
    struct caucus_error error = {CAUCUS_BAD_REPLY, "the answer does not say that it was accepted"};
    if (verdict == VERDICT_DISQUALIFIED)
        fail(&error, CAUCUS_REFUSED, "the vote was disqualified%s%s", reason ? ": " : "",
             reason ? reason : "");
    return cli_failure(&error);
}

static enum exit_code run(struct invocation *invocation)
{
    const struct vote_options *chosen = invocation->options;
    if (!remote_task_id(invocation))
        return EXIT_USAGE;
    if (!text_is_id(chosen->id))
        return cli_usage_error(invocation, "the voter needs an id: set SUBJECT_ID or pass --id");
    bool listed = invocation->arguments->len > 1 || chosen->approve;
    if (listed + (chosen->scores->len > 0) + (chosen->data != nullptr) != 1)
        return cli_usage_error(invocation, "give one ballot: options, --score or --data");
    struct caucus_error error;
    json_auto_t *answer = send_vote(invocation, &error);
    return answer ? report(answer, chosen->json) : cli_failure(&error);
}

const struct command vote_command = {
    .name = "vote",
    .usage = "TASK (OPTION... [--approve] | --score OPTION=NUMBER... | --data JSON)",
    .summary = "Vote for an option, or rank, approve or score several",
    .groups = CONFIG_CLIENT | CONFIG_NETWORK,
    .options = options,
    .options_size = sizeof(struct vote_options),
    .run = run,
};
