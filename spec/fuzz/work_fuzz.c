/* Work from a queue: a delegated task or its reply, and a deliberation's context and answer. */
#include "core/json.h"
#include "delegation/envelope.h"
#include "deliberation/answer.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct caucus_error error;
    json_decref(reply_read((const char *)data, size, &error));
    json_auto_t *document = json_parse((const char *)data, size, nullptr);
    json_decref(envelope_payload(document, &error));
    if (!document || !context_prepare(document, &error))
        return 0;
    g_assert_true(json_is_array(json_object_get(document, "candidates")));
    for (enum action action = PROPOSE; action < ACTIONS; action++) {
        json_auto_t *value = json_deep_copy(json_object_get(document, "answer"));
        json_decref(answer_from_value(action, value, document, &error));
    }
    return 0;
}
