#include "deliberation/ledger.h"

#include <string.h>

#include "core/clock.h"

/* So that credentials which forbid the bucket do not delay every task. */
enum { REST_SECONDS = 10 * MINUTE };
static const json_int_t KEPT_NANOSECONDS = DAY * 1000000000LL;

static bool resting(const struct ledger *ledger)
{
    return loop_steady(ledger->agent->worker->loop) < ledger->resting_until;
}

static void rest(const struct ledger_entry *entry, const struct caucus_error *why)
{
    struct ledger *ledger = entry->ledger;
    if (why->code == CAUCUS_UNREACHABLE || resting(ledger))
        return;
    ledger->resting_until = loop_steady(ledger->agent->worker->loop) + REST_SECONDS;
    log_write(
        ledger->agent->worker->log, CAUCUS_WARN, ledger->agent->id,
        "cannot use the bucket %s, so a task that is delivered again may be answered again: %s",
        entry->bucket, why->message);
}

static void on_created(void *context, const struct nats_message *reply,
                       const struct caucus_error *error)
{
    struct ledger_entry *entry = context;
    entry->request = nullptr;
    struct caucus_error why;
    int code = jetstream_read(reply, error, nullptr, &why);
    if (code != JETSTREAM_OK && code != JETSTREAM_STREAM_EXISTS)
        rest(entry, &why);
    entry->checked(entry, false);
}

/* A bucket is a stream with these settings. */
static void create_bucket(struct ledger_entry *entry)
{
    g_autofree char *subject = g_strconcat("STREAM.CREATE.KV_", entry->bucket, nullptr);
    json_t *body =
        json_pack("{s:s+, s:[s++], s:i, s:I, s:s, s:i, s:s, s:b, s:b, s:b}", "name", "KV_",
                  entry->bucket, "subjects", "$KV.", entry->bucket, ".>", "max_msgs_per_subject", 1,
                  "max_age", KEPT_NANOSECONDS, "storage", "file", "num_replicas", 1, "discard",
                  "new", "deny_delete", true, "allow_rollup_hdrs", true, "allow_direct", true);
    entry->request = jetstream_ask(entry->ledger->nats, subject, body, on_created, entry);
}

static void on_looked_up(void *context, const struct nats_message *reply,
                         const struct caucus_error *error)
{
    struct ledger_entry *entry = context;
    entry->request = nullptr;
    json_auto_t *found = nullptr;
    struct caucus_error why;
    int code = jetstream_read(reply, error, &found, &why);
    if (code == JETSTREAM_NO_STREAM) {
        create_bucket(entry);
        return;
    }
    if (code != JETSTREAM_OK && code != JETSTREAM_NO_MESSAGE)
        rest(entry, &why);
    /* A key that was deleted leaves a message with no data. */
    entry->checked(entry, json_object_get(json_object_get(found, "message"), "data") != nullptr);
}

void ledger_entry_init(struct ledger_entry *entry, struct ledger *ledger, const char *subject,
                       uint64_t sequence)
{
    entry->ledger = ledger;
    entry->bucket = g_strdelimit(g_strconcat("nsed_proc_", ledger->agent->id, nullptr), "-", '_');
    entry->key = g_strdup_printf("$KV.%s.%s-%" G_GUINT64_FORMAT "-%s", entry->bucket,
                                 ledger->agent->worker->config->nsed_stream, sequence, subject);
}

void ledger_check(struct ledger_entry *entry)
{
    if (resting(entry->ledger)) {
        entry->checked(entry, false);
        return;
    }
    g_autofree char *api = g_strconcat("STREAM.MSG.GET.KV_", entry->bucket, nullptr);
    entry->request =
        jetstream_ask(entry->ledger->nats, api, json_pack("{s:s}", "last_by_subj", entry->key),
                      on_looked_up, entry);
}

void ledger_record(const struct ledger_entry *entry)
{
    if (resting(entry->ledger))
        return;
    g_autofree char *now = g_strdup_printf("%" G_GINT64_FORMAT, (int64_t)clock_wall());
    nats_publish(entry->ledger->nats,
                 &(struct nats_outgoing){entry->key, .data = now, .length = strlen(now)}, nullptr);
}

void ledger_entry_clear(struct ledger_entry *entry)
{
    nats_cancel(entry->request);
    g_free(entry->bucket);
    g_free(entry->key);
}
