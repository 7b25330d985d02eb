/* Votes that are published on NATS. Their senders hear nothing, so the service logs a refusal, and
 * itself tries again when a check or the disk has failed. */
#include <string.h>

#include "core/backoff.h"
#include "core/bounds.h"
#include "core/error.h"
#include "core/json.h"
#include "service/office.h"

enum { MAX_WAITING_BYTES = 32 * MEBIBYTE };

struct bus_vote {
    struct service *service;
    json_t *body;
    size_t size;
    unsigned failures;
    struct timer retry;
    GList link;
};

void bus_votes_dropped(void *service, size_t count, const char *reason)
{
    struct service *owner = service;
    owner->counts.drops += count;
    log_warn_sparingly(owner->log, &owner->junk, nullptr, "dropped %zu vote%s from NATS: %s", count,
                       count == 1 ? "" : "s", reason);
}

static void free_vote(struct bus_vote *vote)
{
    struct service *service = vote->service;
    list_remove(&service->bus_votes, &vote->link);
    service->bus_vote_bytes -= vote->size;
    timer_stop(service->loop, &vote->retry);
    json_decref(vote->body);
    g_free(vote);
}

static void on_answer(void *context, unsigned status, GString *body)
{
    struct bus_vote *vote = context;
    struct service *service = vote->service;
    g_autoptr(GString) answer = body;
    if (status == STATUS_UNAVAILABLE && !service->stopping) {
        timer_start(service->loop, &vote->retry, backoff_delay(BACKOFF_NETWORK, ++vote->failures));
        return;
    }
    if (status != STATUS_OK)
        bus_votes_dropped(service, 1, answer->str);
    free_vote(vote);
}

static void submit(struct timer *timer)
{
    struct bus_vote *vote = OWNER(timer, struct bus_vote, retry);
    intake_submit(vote->service, vote->body, (struct asker){on_answer, .context = vote});
}

/* Others can listen on a bus, so a voter proves that it has its token without showing it. */
static json_t *unseal(const struct tokens *tokens, const json_t *envelope,
                      struct caucus_error *error)
{
    const char *text = json_text_at(envelope, "vote");
    const char *signature = json_text_at(envelope, "signature");
    json_auto_t *body = text ? json_parse(text, strlen(text), nullptr) : nullptr;
    const char *voter = json_text_at(body, "submitter_subject_id");
    if (voter && signature && tokens_signed(tokens, voter, text, signature))
        return json_incref(body);
    fail(error, CAUCUS_REFUSED,
         "with --tokens it must be {\"vote\", \"signature\"}, signed with its voter's token");
    return nullptr;
}

void bus_votes_receive(void *service, const char *, const char *data, size_t length)
{
    struct service *owner = service;
    struct caucus_error why = {CAUCUS_OVERLOADED, "the service is stopping, or too many wait"};
    bool room = !owner->stopping && owner->bus_vote_bytes < MAX_WAITING_BYTES;
    json_auto_t *message = room ? json_parse(data, length, &why) : nullptr;
    json_t *body =
        message && owner->tokens ? unseal(owner->tokens, message, &why) : json_incref(message);
    if (!body) {
        bus_votes_dropped(owner, 1, why.message);
        return;
    }
    struct bus_vote *vote = g_new(struct bus_vote, 1);
    *vote = (struct bus_vote){owner, body, length, .retry.fire = submit};
    list_append(&owner->bus_votes, &vote->link, vote);
    owner->bus_vote_bytes += length;
    submit(&vote->retry);
}

void bus_votes_stop(struct service *service)
{
    LIST_EACH(link, &service->bus_votes) {
        struct bus_vote *vote = link->data;
        if (timer_active(&vote->retry)) {
            bus_votes_dropped(service, 1, "the service is stopping");
            free_vote(vote);
        }
    }
}
