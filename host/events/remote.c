/* Events between processes, on NATS. docs/events.md describes the messages. */
#include <math.h>
#include <string.h>

#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "events/member.h"

#define AGENT_SUBJECTS "caucus.events.agent."
#define PUBLISHED_SUBJECT "caucus.events.published"
/* So that if two processes run one id, an event still arrives once. */
#define QUEUE_GROUP "caucus"

static const char *const kind_names[] = {[SENDING_ASK] = "ask",
                                         [SENDING_TELL] = "tell",
                                         [SENDING_MARKER] = "marker",
                                         [SENDING_PUBLISH] = "publish"};

static char *subject_of(const char *id)
{
    g_autoptr(GString) token =
        g_string_append_uri_escaped(g_string_new(nullptr), id, nullptr, FALSE);
    g_string_replace(token, ".", "%2E", 0);
    return g_strconcat(AGENT_SUBJECTS, token->str, nullptr);
}

/* Sending */

struct nats_request *remote_send(struct branch *branch, const struct sending *sending,
                                 json_t *event, nats_done *done, void *context)
{
    json_auto_t *body = json_pack("{ss sO* si}", "kind", kind_names[sending->kind], "event", event,
                                  "depth", (int)sending->cause.depth);
    if (sending->kind == SENDING_PUBLISH)
        json_object_set_new(body, "origin", json_string(board_origin(branch->board)));
    else
        json_object_set_new(body, "waiting",
                            mail_waiting(branch->worker, &event_mail, sending->cause));
    char *text = json_to_text(body);
    size_t length = strlen(text);
    g_autoptr(GBytes) data = g_bytes_new_take(text, length);
    if (sending->kind == SENDING_PUBLISH)
        return nats_broadcast(branch->nats, (const char *const[]){PUBLISHED_SUBJECT, nullptr}, data,
                              done, context);
    g_autofree char *subject = subject_of(sending->to);
    struct nats_outgoing message = {subject, .data = text, .length = length};
    return nats_request(branch->nats, &message, INFINITY, done, context);
}

static enum caucus_code code_named(const char *name)
{
    enum caucus_code code = CAUCUS_INVALID;
    while (code < CAUCUS_FAILED && g_strcmp0(name, caucus_code_name(code)) != 0)
        code++;
    return code;
}

json_t *remote_read_reply(const struct nats_message *reply, struct caucus_error *error)
{
    json_auto_t *body = json_parse(reply->data, reply->length, nullptr);
    const char *problem = json_text_at(body, "error");
    if (problem)
        fail(error, code_named(json_text_at(body, "code")), "%s", problem);
    else
        fail(error, CAUCUS_BAD_REPLY, "the reply on NATS has neither a value nor an error");
    return problem ? nullptr : json_incref(json_object_get(body, "value"));
}

/* Receiving */

/* An ask from another process. */
struct visit {
    struct branch *branch;
    char *reply_to;
    struct letter *letter;
    GList link;
};

static void reply(struct branch *branch, const char *subject, json_t *value,
                  const struct caucus_error *error)
{
    json_auto_t *body = error ? json_pack("{so ss}", "error", json_lossy_string(error->message),
                                          "code", caucus_code_name(error->code))
                              : json_pack("{sO}", "value", value);
    g_autofree char *text = json_to_text(body);
    struct nats_outgoing message = {subject, .data = text, .length = strlen(text)};
    struct caucus_error why;
    if (!nats_publish(branch->nats, &message, &why) && !error)
        reply(branch, subject, nullptr, &why);
}

static void end_visit(struct visit *visit)
{
    list_remove(&visit->branch->visits, &visit->link);
    g_free(visit->reply_to);
    g_free(visit);
}

static void on_answer(void *context, json_t *value, const struct caucus_error *error)
{
    struct visit *visit = context;
    reply(visit->branch, visit->reply_to, value, error);
    end_visit(visit);
}

static void drop_malformed(struct branch *branch, const struct nats_message *message)
{
    struct caucus_error error;
    fail(&error, CAUCUS_INVALID, "the message on %s is not an event", message->subject);
    branch->malformed++;
    log_warn_sparingly(branch->worker->log, &branch->warnings, nullptr, "dropped: %s",
                       error.message);
    if (nats_is_inbox(message->reply))
        reply(branch, message->reply, nullptr, &error);
}

static bool is_kind(const json_t *body, enum sending_kind kind)
{
    return g_strcmp0(json_text_at(body, "kind"), kind_names[kind]) == 0;
}

static bool is_event(const json_t *event)
{
    return json_text_at(event, "type") && json_text_at(event, "name") &&
           json_text_at(event, "sender");
}

static unsigned depth_of(const json_t *body)
{
    json_int_t depth = json_integer_value(json_object_get(body, "depth"));
    return (unsigned)CLAMP(depth, 0, MAX_CHAIN_LENGTH);
}

static void on_addressed(void *context, const struct nats_message *message)
{
    const struct member *member = context;
    struct branch *branch = member->branch;
    json_auto_t *body = json_parse(message->data, message->length, nullptr);
    const json_t *event = json_object_get(body, "event");
    bool tells = is_kind(body, SENDING_TELL), has_event = tells || is_kind(body, SENDING_ASK);
    if (!nats_is_inbox(message->reply) ||
        !(has_event ? is_event(event) : is_kind(body, SENDING_MARKER))) {
        drop_malformed(branch, message);
        return;
    }

    struct visit *visit = g_new(struct visit, 1);
    *visit = (struct visit){.branch = branch, .reply_to = g_strdup(message->reply)};
    list_append(&branch->visits, &visit->link, visit);
    struct mail mail = {&event_mail,
                        member->agent->id,
                        {has_event ? json_deep_copy(event) : nullptr},
                        message->length,
                        .cause.depth = depth_of(body),
                        .waiting = tells ? nullptr : json_object_get(body, "waiting"),
                        .answer = tells ? nullptr : on_answer,
                        .context = visit};
    struct caucus_error error;
    if (!mail_send(branch->worker, &mail, &visit->letter, &error))
        on_answer(visit, nullptr, &error);
    else if (tells)
        on_answer(visit, json_true(), nullptr);
}

static void on_published(void *context, const struct nats_message *message)
{
    struct branch *branch = context;
    json_auto_t *body = json_parse(message->data, message->length, nullptr);
    json_t *event = json_object_get(body, "event");
    const json_t *number = json_object_get(event, "number");
    const char *origin = json_text_at(body, "origin");
    if (!origin || !is_event(event) || !json_is_integer(number)) {
        drop_malformed(branch, message);
    } else if (!g_str_equal(origin, board_origin(branch->board))) {
        g_autofree char *key =
            g_strdup_printf("%s %" JSON_INTEGER_FORMAT, origin, json_integer_value(number));
        json_decref(
            board_publish(branch, &(struct posting){event, message->length, depth_of(body), key}));
    }
}

void remote_listen(struct member *member, bool listens)
{
    struct branch *branch = member->branch;
    if (!listens) {
        nats_unsubscribe(g_steal_pointer(&member->address));
        return;
    }
    if (!branch->published) {
        board_add_hearer(branch->board);
        branch->published =
            nats_subscribe(branch->nats, PUBLISHED_SUBJECT, nullptr, on_published, branch);
    }
    g_autofree char *subject = subject_of(member->agent->id);
    if (!member->address)
        member->address = nats_subscribe(branch->nats, subject, QUEUE_GROUP, on_addressed, member);
}

void remote_close(struct branch *branch)
{
    struct caucus_error error;
    fail(&error, CAUCUS_CANCELLED, "the agent's process has stopped");
    nats_unsubscribe(branch->published);
    LIST_EACH(link, &branch->visits) {
        mail_abandon(((struct visit *)link->data)->letter);
        on_answer(link->data, nullptr, &error);
    }
}
