#include "voting/notice.h"

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

static bool read_invitation(json_t *data, struct notice *notice, struct caucus_error *error)
{
    notice->kind = NOTICE_INVITATION;
    notice->info = json_object_get(data, "voting_info");
    notice->task_id = json_text_at(notice->info, "social_task_id");
    notice->custom = json_field(data, "custom_data");
    if (!notice->custom) /* upstream's name for it on NATS */
        notice->custom = json_field(data, "dsl_output");
    if (!json_is_object(notice->info))
        return fail(error, CAUCUS_INVALID, "event_data.voting_info is not an object");
    return json_is_object(json_object_get(notice->info, "voting_options_map")) ||
           fail(error, CAUCUS_INVALID, "voting_info.voting_options_map is not an object");
}

bool notice_read(json_t *message, struct notice *notice, struct caucus_error *error)
{
    *notice = (struct notice){.kind = NOTICE_OTHER};
    const char *type = json_text_at(message, "event_type");
    json_t *data = json_object_get(message, "event_data");
    if (g_strcmp0(type, "voting_invite") == 0) {
        if (!read_invitation(data, notice, error))
            return false;
    } else if (g_strcmp0(type, "voting_result") == 0) {
        notice->kind = NOTICE_RESULT;
        notice->task_id = json_text_at(data, "social_task_id");
        if (!notice->task_id)
            notice->task_id = json_text_at(message, "task_id");
    }
    return notice->kind == NOTICE_OTHER || text_is_id(notice->task_id) ||
           fail(error, CAUCUS_INVALID,
                "social_task_id is not a string of 1 to %d bytes with no control characters",
                MAX_ID_BYTES);
}

json_t *notice_make_invitation(json_t *info, json_t *custom)
{
    return json_pack("{s:s, s:{s:O, s:O*}}", "event_type", "voting_invite", "event_data",
                     "voting_info", info, "custom_data", custom);
}
