/* CHOICE|OPTIONS, both JSON. The first also serves as the intake's reply. */
#include "core/json.h"
#include "fuzz.h"
#include "voting/ballot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int statuses[] = {200, 201, 302, 400, 401, 404, 409, 429, 500};
    struct input rest = {(const char *)data, size}, first = take_field(&rest);
    json_auto_t *value = json_parse(first.text, first.length, nullptr);
    json_auto_t *options = json_parse(rest.text, rest.length, nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (verdict_of(statuses[i], value) == VERDICT_QUALIFIED)
            g_assert_cmpint(statuses[i] / 100, ==, 2);

    struct caucus_error error;
    g_autofree char *ballot = ballot_from_choice(value, options, &error);
    if (!ballot)
        return 0;
    g_autoptr(GString) body = g_string_new(nullptr);
    vote_write(body, "vote", "task", "voter", ballot);
    json_auto_t *vote = json_loadb(body->str, body->len, JSON_ALLOW_NUL, nullptr);
    const json_t *sent = json_object_get(vote, "vote_data");
    g_assert_true(
        json_equal(value, json_is_string(value) ? json_object_get(sent, "selected_option") : sent));
    return 0;
}
