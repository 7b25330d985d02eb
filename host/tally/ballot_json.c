/* Ballots from JSON. */
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "tally/ballot_file.h"
#include "tally/settings.h"

static void read_mark(struct ballots *ballots, const json_t *id, bool level_with_last)
{
    ballot_mark(ballots, ballot_option(ballots, json_string_value(id), json_string_length(id)),
                level_with_last);
}

static void read_list(struct ballots *ballots, const json_t *list, enum field field)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *place = json_array_get(list, i);
        if (field != FIELD_RANKING || !json_is_array(place))
            read_mark(ballots, place, false);
        for (size_t j = 0; j < json_array_size(place); j++)
            read_mark(ballots, json_array_get(place, j), j > 0);
    }
}

static void read_scores(struct ballots *ballots, json_t *scores)
{
    const char *id;
    size_t length;
    json_t *score;
    json_object_keylen_foreach(scores, id, length, score)
        ballot_score(ballots, ballot_option(ballots, id, length), number_or_nan(score));
}

/* Lua writes an empty list as an empty object, so either will do for the other. */
static void read_field(struct ballots *ballots, enum field field, json_t *value)
{
    bool empty = (json_is_array(value) || json_is_object(value)) &&
                 json_array_size(value) + json_object_size(value) == 0;
    if (field == FIELD_SELECTED)
        read_mark(ballots, value, false);
    else if (field == FIELD_SCORES && json_is_object(value))
        read_scores(ballots, value);
    else if (field != FIELD_SCORES && json_is_array(value))
        read_list(ballots, value, field);
    else if (!empty)
        ballot_misshapen(ballots, field);
}

static void read_choice(struct ballots *ballots, json_t *choice)
{
    for (size_t i = 0; i < FIELDS_PER_RULE && ballots->rule->fields[i]; i++) {
        enum field field = ballots->rule->fields[i];
        bool is_list = field == FIELD_RANKING || field == FIELD_APPROVED;
        bool bare =
            is_list ? json_is_array(choice) : field == FIELD_SELECTED && json_is_string(choice);
        json_t *value = bare ? choice : json_object_get(choice, field_name(field));
        if (value && !json_is_null(value)) {
            read_field(ballots, field, value);
            return;
        }
    }
    ballot_misshapen(ballots, FIELD_NONE);
}

static bool read_votes(struct ballots *ballots, const json_t *votes, const json_t *weights,
                       struct caucus_error *error)
{
    for (size_t i = 0; i < json_array_size(votes); i++) {
        json_t *vote = json_array_get(votes, i), *data = json_object_get(vote, "vote_data");
        if (data && json_is_false(json_object_get(vote, "qualified"))) {
            ballot_skip(ballots);
            continue;
        }
        const char *voter = json_text_at(vote, "submitter_subject_id");
        const json_t *weight = voter ? json_object_get(weights, voter) : nullptr;
        read_choice(ballots, data ? data : vote);
        if (!ballot_end(ballots, weight ? number_or_nan(weight) : 1, error))
            return fail(error, error->code, "ballot %zu: %s", i + 1, error->message);
    }
    return true;
}

static bool read_options(struct ballot_file *file, json_t *options, struct caucus_error *error)
{
    const char *id;
    size_t length;
    json_t *label;
    json_object_keylen_foreach(options, id, length, label)
        if (!ballots_add_option(file->ballots, id, length, error))
            return false;
    file->labels = json_incref(options);
    /* The service accepted these votes, and its count passed over any that it could not read. */
    file->ballots->closed = true;
    file->ballots->spoiled = json_array();
    return true;
}

/* With no list of options, a slip of the finger would make a new one and split the votes. */
static bool check_spellings(const GPtrArray *ids, struct caucus_error *error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = text_table_new();
    for (unsigned i = 0; i < ids->len; i++) {
        g_autofree char *plain = g_utf8_normalize(ids->pdata[i], -1, G_NORMALIZE_NFKC);
        char *key = g_utf8_casefold(g_strstrip(plain), -1);
        g_ptr_array_add(keys, key);
        const char *other = g_hash_table_lookup(seen, key);
        if (other)
            return fail(error, CAUCUS_INVALID,
                        "'%.200s' and '%.200s' differ only in case, spacing or Unicode form; spell "
                        "each option in one way",
                        other, (const char *)ids->pdata[i]);
        g_hash_table_insert(seen, key, ids->pdata[i]);
    }
    return true;
}

bool ballot_file_read_json(struct ballot_file *file, json_t *document, struct caucus_error *error)
{
    if (json_is_array(document))
        return read_votes(file->ballots, document, nullptr, error) &&
               check_spellings(file->ballots->ids, error);
    const json_t *votes = json_object_get(document, "votes");
    const json_t *weights = settings_find(document, "weights");
    json_t *options =
        json_object_get(json_object_get(document, "subject_spec"), "voting_options_map");
    if (!json_is_array(votes))
        return fail(error, CAUCUS_INVALID, "it has no list of votes, as a finished report does");
    if (!settings_check_weights(document, error))
        return false;
    if (options && !json_is_object(options))
        return fail(error, CAUCUS_INVALID, "voting_options_map must map option ids to labels");
    file->seats = json_incref(settings_find(document, "seats"));
    return (!options || read_options(file, options, error)) &&
           read_votes(file->ballots, votes, weights, error);
}
