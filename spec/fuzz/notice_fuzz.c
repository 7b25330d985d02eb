/* A message from a bus, received twice, as a crowd of agents does. */
#include "core/text.h"
#include "fuzz.h"
#include "voting/message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct message_pool pool = {.limit = SIZE_MAX};
    bool valid[2];
    for (size_t i = 0; i < G_N_ELEMENTS(valid); i++) {
        struct message *message = message_receive(&pool, (const char *)data, size);
        struct notice notice;
        struct caucus_error error;
        valid[i] = message_notice(message, &notice, &error);
        if (valid[i] && notice.kind != NOTICE_OTHER)
            g_assert_true(text_is_id(notice.task_id));
        if (valid[i] && notice.kind == NOTICE_INVITATION)
            g_assert_true(json_is_object(notice.info));
        message_end_reading(message);
    }
    message_pool_clear(&pool);
    g_assert_true(valid[0] == valid[1] && pool.bytes == 0);
    return 0;
}
