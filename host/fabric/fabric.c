#include "fabric/fabric.h"

#include <string.h>

#include "core/json.h"
#include "core/survey.h"
#include "core/worker.h"

static void read_identity(struct fabric *fabric)
{
    if (!fabric->creds_file)
        return;
    struct caucus_error why;
    identity_free(fabric->identity);
    fabric->identity = identity_read(fabric->creds_file, &why);
    if (!fabric->identity && fabric->was_up) /* otherwise the connection fails, and says why */
        log_write(fabric->log, CAUCUS_ERROR, nullptr, "nothing will be signed: %s", why.message);
}

/* Each connection reads the credentials afresh, so they may now be another user's. */
static void on_changed(struct nats_watcher *watcher)
{
    struct fabric *fabric = OWNER(watcher, struct fabric, watcher);
    bool came_up = !fabric->was_up && nats_is_up(fabric->nats);
    fabric->was_up = nats_is_up(fabric->nats);
    if (came_up)
        read_identity(fabric);
}

struct fabric *fabric_new(struct loop *loop, struct log *log, struct nats *nats,
                          const char *creds_file)
{
    struct fabric *fabric = g_new(struct fabric, 1);
    *fabric = (struct fabric){.loop = loop,
                              .log = log,
                              .nats = nats,
                              .creds_file = creds_file,
                              .watcher.changed = on_changed,
                              .was_up = nats_is_up(nats)};
    read_identity(fabric);
    nats_watch(nats, &fabric->watcher);
    return fabric;
}

void fabric_free(struct fabric *fabric)
{
    nats_unwatch(fabric->nats, &fabric->watcher);
    identity_free(fabric->identity);
    g_free(fabric);
}

static void *create(void *owner)
{
    struct worker *worker = owner;
    return fabric_new(worker->loop, worker->log, nats_shared(worker, nullptr),
                      worker->config->nats_creds);
}

static void destroy(void *fabric)
{
    fabric_free(fabric);
}

static const struct part_type fabric_type = {create, destroy};

struct fabric *fabric_of(struct worker *worker, struct caucus_error *error)
{
    return nats_shared(worker, error) ? worker_part(worker, &fabric_type) : nullptr;
}

void fabric_describe(struct worker *worker, struct survey *survey)
{
    static const char *const outcomes[PROMPT_OUTCOMES] = {"answered", "failed", "refused"};
    static const struct metric prompts = {"caucus_prompts_total", "Prompts received", "outcome"};
    static const struct metric open = {"caucus_prompts_open", .help = "Prompts being answered"};
    static const struct metric records = {"caucus_trace_records_total", "Trace records", "outcome"};
    const struct fabric *fabric = parts_find(&worker->parts, &fabric_type);
    if (!fabric)
        return;
    for (int i = 0; i < PROMPT_OUTCOMES; i++)
        survey_counter(survey, &prompts, outcomes[i], fabric->prompts[i]);
    survey_gauge(survey, &open, nullptr, fabric->open_replies);
    survey_counter(survey, &records, "published", (uint64_t)fabric->records_published);
    survey_counter(survey, &records, "dropped", (uint64_t)fabric->records_dropped);
    nats_shared_describe(worker, survey, fabric->instances > 0);
    if (fabric->denied_instances > 0)
        survey_connection(survey,
                          &(struct link_state){"NATS", worker->config->nats_url->text,
                                               "the server denies an agent its prompts", true});
}

bool fabric_publish_signed(struct fabric *fabric, const char *subject, const json_t *document,
                           double wall, const char *id)
{
    g_autofree char *text = json_to_text(document);
    struct nats_outgoing message = {subject, .data = text, .length = strlen(text)};
    g_autofree char *sender = fabric->identity ? identity_sign(fabric->identity, &message, wall,
                                                               id ? id : random_id().text)
                                               : nullptr;
    const char *headers[] = {SENDER_HEADER, sender, id ? "Nats-Msg-Id" : nullptr, id, nullptr};
    message.headers = sender ? headers : nullptr;
    return nats_publish(fabric->nats, &message, nullptr);
}
