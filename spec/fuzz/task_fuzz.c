/* A task or a vote, as a client sends it to the service. */
#include "core/json.h"
#include "fuzz.h"
#include "service/forms.h"
#include "service/terms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *payload = json_parse((const char *)data, size, nullptr);
    if (!payload)
        return 0;
    struct caucus_error error;
    json_decref(form_vote(payload, &error));
    json_auto_t *election = form_election(payload, "task", &error);
    if (!election)
        return 0;
    json_decref(election_members(election, true));

    /* A task that is accepted must be readable again, and able to close. */
    struct terms terms;
    g_assert_true(terms_read(json_object_get(election, "task"), &terms, &error));
    g_assert_true(terms_fulfilled(&terms, terms.needed, terms.needed));
    return 0;
}
