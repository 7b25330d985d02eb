/* RULE|SEATS|FILE: ballots, as PrefLib or JSON, read and counted. Each byte of SEATS is a seat. */
#include "core/json.h"
#include "fuzz.h"
#include "tally/ballot_file.h"
#include "tally/tally.h"

enum { MOST_OPTIONS = 40 }; /* a count of more can be slow by right */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input rest = {(const char *)data, size}, first = take_field(&rest);
    g_autofree char *name = g_strndup(first.text, first.length);
    unsigned seats = (unsigned)take_field(&rest).length;
    g_autofree char *text = g_strndup(rest.text, rest.length);
    struct caucus_error error;
    const struct rule *rule = rule_find(name, &error);
    if (!rule || !rule_check_seats(rule, seats, &error))
        return 0;

    struct ballot_file file = {.ballots = ballots_new(rule)};
    json_auto_t *document = json_parse(rest.text, rest.length, nullptr);
    bool valid = document ? ballot_file_read_json(&file, document, &error)
                          : ballot_file_read_preflib(&file, text, &error);
    if (valid && file.ballots->ids->len <= MOST_OPTIONS) {
        json_auto_t *result = tally_count(file.ballots, seats);
        g_assert_true(json_is_array(json_object_get(result, "winners")));
    }
    ballots_free(file.ballots);
    json_decref(file.labels);
    json_decref(file.seats);
    return 0;
}
