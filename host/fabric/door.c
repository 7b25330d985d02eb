#include "fabric/door.h"

#include "core/bounds.h"
#include "core/clock.h"
#include "core/error.h"
#include "fabric/reply.h"

enum { MOST_OPEN = 10000, MOST_UNREAD_BYTES = 64 * MEBIBYTE };

static enum reply_status refuse(enum reply_status status, const char *reason,
                                struct caucus_error *why)
{
    fail(why, CAUCUS_REFUSED, "%s", reason);
    return status;
}

static enum reply_status check_sender(struct instance *instance, const struct nats_message *request,
                                      struct admission *admission, struct caucus_error *why)
{
    struct signed_message message = {nats_header(request, SENDER_HEADER), request->subject,
                                     request->data, request->length};
    if (message.header && nats_header_count(request, SENDER_HEADER) > 1)
        return refuse(REPLY_BAD_REQUEST, "more than one " SENDER_HEADER " header", why);
    if (!sender_check(&message, &instance->nonces, admission->wall, &admission->sender, why)) {
        if (why->code == CAUCUS_INVALID)
            return REPLY_BAD_REQUEST;
        log_warn_sparingly(instance->fabric->log, &instance->warnings, instance->agent->id,
                           "refused a signed prompt: %s", why->message);
        return refuse(REPLY_UNAUTHORIZED, "sender rejected", why);
    }
    if (instance->profile.wants_signatures && !sender_is_verified(admission->sender))
        return refuse(REPLY_UNAUTHORIZED, "signature required", why);
    return REPLY_OK;
}

static enum reply_status check(struct instance *instance, const struct nats_message *request,
                               struct admission *admission, struct caucus_error *why)
{
    if (!script_has(instance->agent->script, PROMPT_HANDLER)) /* in the midst of a reload */
        return refuse(REPLY_NOT_FOUND, "the agent no longer takes prompts", why);
    if (g_hash_table_size(instance->replies) >= MOST_OPEN ||
        instance->unread_bytes >= MOST_UNREAD_BYTES)
        return refuse(REPLY_BUSY, "the agent has too many prompts open", why);
    if (request->length > instance_max_payload(instance))
        return refuse(REPLY_BAD_REQUEST, "the prompt is larger than max_payload", why);

    admission->envelope = envelope_read(request->data, request->length, why);
    if (!admission->envelope)
        return REPLY_BAD_REQUEST;
    if (!instance->profile.takes_attachments &&
        json_array_size(json_object_get(admission->envelope, "attachments")) > 0)
        return refuse(REPLY_BAD_REQUEST, "the agent takes no attachments", why);

    enum reply_status status = check_sender(instance, request, admission, why);
    if (status != REPLY_OK)
        return status;
    return trace_read(&admission->trace, admission->envelope, why) ? REPLY_OK : REPLY_BAD_REQUEST;
}

void door_receive(void *context, const struct nats_message *request)
{
    struct instance *instance = context;
    if (!instance_can_answer(instance, request))
        return;
    instance->prompts.requests++;
    struct admission admission = {.wall = clock_wall()};
    struct caucus_error why;
    enum reply_status status = check(instance, request, &admission, &why);
    if (status == REPLY_OK)
        reply_begin(instance, request, &admission);
    else
        reply_refuse(instance, request, status, why.message);
    json_decref(admission.envelope);
    json_decref(admission.sender);
}
