/* BODY|DOCUMENT, both JSON. The first is read as a task, a vote and a filter for the second. */
#include "core/json.h"
#include "fuzz.h"
#include "service/filter.h"
#include "service/forms.h"
#include "service/terms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input rest = {(const char *)data, size}, first = take_field(&rest);
    json_auto_t *body = json_parse(first.text, first.length, nullptr);
    json_auto_t *document = json_parse(rest.text, rest.length, nullptr);

    json_auto_t *election = form_election(body, "task", nullptr);
    if (election) {
        struct terms terms;
        g_assert_true(terms_read(json_object_get(election, "task"), &terms, nullptr));
        g_assert_false(terms_fulfilled(&terms, 0, 0));
        json_auto_t *members = election_members(election, true);
        g_assert_cmpuint(json_object_size(members), >=, terms.voters);
    }
    json_auto_t *vote = form_vote(body, nullptr);
    g_assert_true(!vote || json_text_at(vote, "submitter_subject_id"));
    if (filter_prepare(body, nullptr)) {
        g_autoptr(GString) sql = g_string_new(nullptr);
        filter_to_sql(body, (const char *const[]){"status", "status", nullptr}, sql);
        g_assert_cmpuint(strlen(sql->str), ==, sql->len);
        filter_matches(body, document);
    }
    return 0;
}
