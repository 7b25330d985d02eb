#include "voting/rehearsal.h"

#include "core/bounds.h"
#include "core/clock.h"
#include "core/document.h"
#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "voting/documents.h"
#include "voting/election.h"

enum { PEERS = 3 };

struct loading {
    struct worker *worker;
    struct agent_spec spec;
    struct caucus_error *error;
    struct agent *agent;
};

static void load(void *data)
{
    struct loading *loading = data;
    loading->agent = agent_new(loading->worker, &loading->spec, loading->error);
}

struct agent *rehearsal_load(struct caucus_host *host, const char *path, const char *id,
                             json_t *settings, struct caucus_error *error)
{
    struct program *program = program_open(host->programs, path, nullptr);
    struct loading loading = {
        host_first_worker(host), {id, program, settings, .bare = true}, .error = error};
    worker_call(loading.worker, load, &loading);
    program_unref(program);
    return loading.agent;
}

/* Invitations */

static json_t *invite_to_task(const json_t *task, const char *task_id, json_t *custom)
{
    static const char *const stored_names[][2] = {
        {"title", "topic_title"},
        {"description", "topic_description"},
        {"voting_options", "voting_options_map"},
        {"voting_metadata", "voting_option_metadata_map"},
        {"supported_protocols", "supported_protocols"},
        {"voting_request", "voting_message_request_creator"},
    };
    const json_t *spec = json_object_get(task, "subject_spec");
    json_auto_t *info = json_pack("{s:s}", "social_task_id", task_id);
    for (size_t i = 0; i < G_N_ELEMENTS(stored_names); i++)
        json_object_set(info, stored_names[i][1], json_object_get(spec, stored_names[i][0]));
    return notice_make_invitation(info, custom);
}

/* Takes `message`, and hands it back if an agent would answer it. */
static json_t *checked(json_t *message, struct caucus_error *error)
{
    struct notice notice;
    if (notice_read(message, &notice, error) &&
        (notice.kind == NOTICE_INVITATION ||
         fail(error, CAUCUS_INVALID,
              "it is neither an invitation, whose event_type is \"voting_invite\", nor a task, "
              "which has a subject_spec")))
        return message;
    json_decref(message);
    return nullptr;
}

static json_t *peers_with(const char *id)
{
    static const char *const usual[PEERS] = {REHEARSAL_AGENT, "agent-b", "agent-c"};
    json_t *peers = json_array();
    for (size_t i = 0; i < PEERS; i++)
        json_array_append_new(peers, json_string(usual[i]));
    if (!json_array_has(peers, id))
        json_array_set_new(peers, 0, json_string(id));
    return peers;
}

json_t *rehearsal_plan_invitation(const json_t *plan, const char *id, struct caucus_error *error)
{
    json_auto_t *whole = plan ? json_deep_copy(plan) : json_object();
    json_object_set_new(whole, "peers", peers_with(id));
    json_auto_t *task = task_for_peers(whole, id, error);
    const char *task_id = json_text_at(whole, "task_id");
    if (!task)
        return nullptr;
    return checked(
        invite_to_task(task, task_id ? task_id : REHEARSAL_TASK, json_object_get(whole, "custom")),
        error);
}

json_t *rehearsal_invitation(json_t *document, struct caucus_error *error)
{
    const json_t *spec = json_object_get(document, "subject_spec");
    if (!spec)
        return checked(json_incref(document), error);
    if (json_is_object(json_object_get(spec, "voting_options")))
        return invite_to_task(document, REHEARSAL_TASK, nullptr);
    fail(error, CAUCUS_INVALID, "subject_spec.voting_options is not an object");
    return nullptr;
}

json_t *rehearsal_read_invitation(const char *path, struct caucus_error *error)
{
    struct caucus_error why;
    json_auto_t *document = document_read_json(path, MAX_MESSAGE_BYTES / MEBIBYTE, &why);
    json_t *invitation = document ? rehearsal_invitation(document, &why) : nullptr;
    if (!document)
        fail(error, CAUCUS_INVALID, "%s", why.message);
    else if (!invitation)
        fail(error, CAUCUS_INVALID, "%s: %s", path, why.message);
    return invitation;
}

json_t *rehearsal_complete_report(json_t *report, json_t *invitation, const char *id, double wall)
{
    json_auto_t *message =
        invitation ? json_incref(invitation) : rehearsal_plan_invitation(nullptr, id, nullptr);
    struct notice notice;
    notice_read(message, &notice, nullptr);
    json_auto_t *usual =
        json_pack("{s:[], s:[], s:{s:s}, s:O, s:{}, s:{}, s:{}, s:s}", "winners", "votes", "task",
                  "social_task_id", notice.task_id, "subject_spec", notice.info, "evaluation_spec",
                  "post_award_payload", "dsl_outputs", "evaluated_at", clock_format(wall).text);
    json_object_update_missing(report, usual);
    document_mend_list(report, "winners");
    document_mend_list(report, "votes");
    json_t *task = json_object_get(report, "task");
    json_object_update_missing(task, json_object_get(usual, "task"));
    return json_object_get(task, "social_task_id");
}

struct call *rehearsal_choose(struct agent *agent, const struct notice *invitation, call_done *done,
                              void *context, struct caucus_error *error)
{
    if (script_has(agent->script, "choose"))
        return call_choose(agent, invitation, done, context);
    fail(error, CAUCUS_SCRIPT, "%s has no choose", program_name(agent->program));
    return nullptr;
}
