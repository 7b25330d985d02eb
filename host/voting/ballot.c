#include "voting/ballot.h"

#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"

enum { OPTIONS_SHOWN = 8 };

static bool off_ballot(const json_t *id, const json_t *options, struct caucus_error *error)
{
    g_autoptr(GString) shown = g_string_new(nullptr);
    json_t *map = (json_t *)options; /* iterating only reads */
    void *at = json_object_iter(map);
    for (int i = 0; at && i < OPTIONS_SHOWN; i++, at = json_object_iter_next(map, at))
        g_string_append_printf(shown, "%s%s", i ? ", " : "", json_object_iter_key(at));
    g_autofree char *text = json_to_text(id);
    return fail(error, CAUCUS_SCRIPT, "%.200s is not on the ballot%s; the options are: %s%s", text,
                json_is_string(id) ? "" : " (option ids are strings)", shown->str,
                at ? ", ..." : "");
}

static bool check_option(const json_t *id, const json_t *options, struct caucus_error *error)
{
    return (json_is_string(id) &&
            json_object_getn(options, json_string_value(id), json_string_length(id))) ||
           off_ballot(id, options, error);
}

/* A place in a ranking is an option, or a list of options that are level. */
static bool check_place(const json_t *place, const json_t *options, struct caucus_error *error)
{
    if (!json_is_array(place))
        return check_option(place, options, error);
    for (size_t i = 0; i < json_array_size(place); i++)
        if (!check_option(json_array_get(place, i), options, error))
            return false;
    return true;
}

static bool check_approved_and_scored(const json_t *ballot, const json_t *options,
                                      struct caucus_error *error)
{
    const json_t *approved = json_object_get(ballot, "approved");
    if (json_is_array(approved) && !check_place(approved, options, error))
        return false;
    json_t *scores = json_object_get(ballot, "scores");
    for (void *at = json_object_iter(scores); at; at = json_object_iter_next(scores, at)) {
        json_auto_t *id = json_string(json_object_iter_key(at));
        if (!check_option(id, options, error))
            return false;
    }
    return true;
}

static bool check_table(const json_t *ballot, const json_t *options, struct caucus_error *error)
{
    const json_t *selected = json_object_get(ballot, "selected_option");
    const json_t *ranking = json_object_get(ballot, "ranking");
    if (json_object_size(ballot) == 0) /* what {selected_option = nil} comes to */
        return fail(error, CAUCUS_SCRIPT, "the ballot is an empty table");
    if (selected && !check_option(selected, options, error))
        return false;
    if (ranking && json_array_size(ranking) == 0)
        return fail(error, CAUCUS_SCRIPT, "ranking must be a list of one or more option ids");
    for (size_t i = 0; i < json_array_size(ranking); i++)
        if (!check_place(json_array_get(ranking, i), options, error))
            return false;
    return check_approved_and_scored(ballot, options, error);
}

static bool check_choice(const json_t *choice, const json_t *options, struct caucus_error *error)
{
    if (!choice)
        return fail(error, CAUCUS_SCRIPT,
                    "it returned nothing (nil); return an option id, a table or voting.ABSTAIN");
    if (json_is_array(choice))
        return fail(error, CAUCUS_SCRIPT, "a list is no ballot; did you mean {ranking = list}?");
    if (json_is_object(choice))
        return !options || check_table(choice, options, error);
    if (options)
        return check_option(choice, options, error);
    return json_is_string(choice) ||
           fail(error, CAUCUS_SCRIPT, "a ballot is an option id, which is a string, or a table");
}

char *ballot_from_choice(const json_t *choice, const json_t *options, struct caucus_error *error)
{
    if (!check_choice(choice, options, error))
        return nullptr;
    g_autoptr(GString) text = g_string_new(json_is_string(choice) ? "{\"selected_option\":" : "");
    json_write(text, choice);
    g_string_append(text, json_is_string(choice) ? "}" : "");
    if (text->len <= MAX_MESSAGE_BYTES)
        return g_strndup(text->str, text->len);
    fail(error, CAUCUS_TOO_LARGE, "the ballot is larger than %d MiB", MAX_MESSAGE_BYTES / MEBIBYTE);
    return nullptr;
}

bool ballot_from_result(const struct call_result *result, const json_t *info, char **ballot,
                        struct caucus_error *error)
{
    *ballot = nullptr;
    if (g_strcmp0(result->tag, TAG_ABSTAIN) == 0)
        return true;
    bool checked = g_strcmp0(result->tag, TAG_UNCHECKED) != 0;
    *ballot = ballot_from_choice(
        result->value, checked ? json_object_get(info, "voting_options_map") : nullptr, error);
    return *ballot != nullptr;
}

struct vote_id vote_id_new()
{
    struct vote_id id;
    g_autofree char *random = g_uuid_string_random();
    g_strlcpy(id.text, random, sizeof id.text);
    return id;
}

static void write_field(GString *out, const char *before, const char *text)
{
    g_string_append(out, before);
    json_write_string(out, text, strlen(text));
}

void vote_write(GString *out, const char *vote_id, const char *task_id, const char *voter,
                const char *ballot)
{
    write_field(out, "{\"vote_id\":", vote_id);
    write_field(out, ",\"social_task_id\":", task_id);
    write_field(out, ",\"submitter_subject_id\":", voter);
    g_string_append(out, ",\"vote_data\":");
    g_string_append(out, ballot);
    /* The server wants these two, and overwrites them. */
    g_string_append(out, ",\"submission_time\":\"1970-01-01T00:00:00\",\"qualified\":false}");
}

enum verdict verdict_of(int status, const json_t *body)
{
    static const struct {
        const char *words;
        enum verdict verdict;
    } refusals[] = {
        {"Vote already submitted", VERDICT_DUPLICATE},
        {"Invalid social_task_id", VERDICT_BROKEN_TASK},
        {"Voting task is not active yet", VERDICT_NOT_ACTIVE},
        {"You are not authorized to vote", VERDICT_NOT_A_VOTER},
        {"Voting task configuration is incomplete", VERDICT_BROKEN_TASK},
        {"Voting PQT DSL is not defined", VERDICT_BROKEN_TASK},
    };
    if (status / 100 == 2 && g_strcmp0(json_text_at(body, "status"), "accepted") == 0)
        return json_is_false(json_object_get(body, "qualified")) ? VERDICT_DISQUALIFIED
                                                                 : VERDICT_QUALIFIED;
    const char *message = json_text_at(body, "error");
    for (size_t i = 0; status == 400 && message && i < G_N_ELEMENTS(refusals); i++)
        if (strstr(message, refusals[i].words))
            return refusals[i].verdict;
    return status == 400 || status == 413 || status == 422 ? VERDICT_UNKNOWN : VERDICT_OUTAGE;
}
