/* What a peer on NATS sends: a prompt, its Agent-Sender header, and references in its text. */
#include "core/json.h"
#include "fabric/envelope.h"
#include "fabric/reference.h"
#include "fabric/sender.h"
#include "fuzz.h"

enum { NOW = 1800000000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    struct caucus_error error;
    json_auto_t *envelope = envelope_read(text->str, size, &error);
    g_assert_true(!envelope || json_string_length(json_object_get(envelope, "prompt")) > 0);

    struct nonces nonces = {};
    json_auto_t *sender = nullptr;
    sender_check(&(struct signed_message){text->str, "agents.prompt.a.b.c", "", 0}, &nonces, NOW,
                 &sender, &error);
    g_assert_false(sender && sender_is_verified(sender));
    nonces_clear(&nonces);

    json_auto_t *tokens = references_find(text->str, size);
    for (size_t i = 0; i < json_array_size(tokens); i++)
        json_decref(reference_parse(json_string_value(json_array_get(tokens, i)), &error));
    json_decref(reference_parse(text->str, &error));
    return 0;
}
