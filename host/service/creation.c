/* Checks a new task and stores it. */
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/json.h"
#include "core/text.h"
#include "service/forms.h"
#include "service/progress.h"
#include "service/records.h"

struct task_id {
    char text[sizeof "task_00000000"];
};

struct creation {
    struct chore chore;
    struct service *service;
    struct asker asker;
    struct task_id id;
    json_t *election, *report;
    double due;
    struct letter invitation; /* if it starts at once */
    char *retry_key, *fingerprint;
    json_t *readers;
    enum { CREATED, REPEATED, KEY_REUSED } outcome;
};

static struct task_id random_id()
{
    struct task_id id;
    g_snprintf(id.text, sizeof id.text, "task_%08x", g_random_int());
    return id;
}

/* Ids are as short as upstream's, so they do repeat. The table refuses any that slips past. */
static struct task_id unused_id(struct service *service)
{
    struct database *database = storage_peek(service->storage);
    struct task_id id;
    do
        id = random_id();
    while (database_number(
        database, database_query(database, "SELECT 1 FROM tasks WHERE id = ?", "t", id.text)));
    database_failed(database, nullptr);
    return id;
}

/* nullptr once it has refused. */
static json_t *admit(struct service *service, const json_t *payload, const char *id,
                     const struct asker *asker)
{
    struct caucus_error why;
    json_auto_t *election = form_election(payload, id, &why);
    const char *creator = json_text_at(json_object_get(election, "task"), "created_by_subject_id");
    if (election && asker->subject && strcmp(asker->subject, creator) != 0)
        asker_refuse(asker, STATUS_FORBIDDEN,
                     "social_task.created_by_subject_id must be the token's subject, %s",
                     asker->subject);
    else if (election && hooks_check(service->worker, &service->hooks, election, &why))
        return json_incref(election);
    else
        asker_refuse(asker, STATUS_REFUSED, "%s", why.message);
    return nullptr;
}

void creation_preview(struct service *service, const json_t *payload, struct asker asker)
{
    json_auto_t *election = admit(service, payload, random_id().text, &asker);
    if (election)
        asker_answer(&asker, STATUS_OK,
                     json_pack("{s:{s:O, s:O, s:O}}", "parsed", "social_task",
                               json_object_get(election, "task"), "subject_spec",
                               json_object_get(election, "subject_spec"), "evaluation_spec",
                               json_object_get(election, "evaluation_spec")));
}

/* On the writer's thread, which sees even a first attempt in the same transaction. */

static bool find_earlier(struct creation *creation, struct database *database)
{
    sqlite3_stmt *row =
        database_query(database, "SELECT id, fingerprint FROM tasks WHERE retry_key = ?", "t",
                       creation->retry_key);
    while (database_row(database, row)) {
        g_strlcpy(creation->id.text, column_text(row, 0), sizeof creation->id.text);
        bool same = strcmp(column_text(row, 1), creation->fingerprint) == 0;
        creation->outcome = same ? REPEATED : KEY_REUSED;
    }
    return creation->outcome != CREATED;
}

static char *text_of(const json_t *value)
{
    return value ? json_to_text(value) : nullptr;
}

static void write_task(struct chore *chore, struct database *database)
{
    struct creation *creation = OWNER(chore, struct creation, chore);
    if (creation->retry_key && find_earlier(creation, database))
        return;
    const json_t *task = json_object_get(creation->election, "task");
    g_autofree char *document = text_of(task);
    g_autofree char *subject = text_of(json_object_get(creation->election, "subject_spec"));
    g_autofree char *evaluation = text_of(json_object_get(creation->election, "evaluation_spec"));
    g_autofree char *readers = text_of(creation->readers);
    g_autofree char *report = text_of(creation->report);
    if (database_run(
            database, "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            "ttttttdttttttt", creation->id.text, json_text_at(task, "status"),
            json_text_at(task, "creation_time"), json_text_at(task, "scheduled_time"),
            json_text_at(task, "started_at"), json_text_at(creation->report, "evaluated_at"),
            creation->due, creation->retry_key, creation->fingerprint, readers, document, subject,
            evaluation, report) &&
        creation->invitation.message)
        outbox_store(creation->service->outbox, database, &creation->invitation);
}

/* On the loop */

static void free_creation(struct creation *creation)
{
    json_decref(creation->election);
    json_decref(creation->report);
    json_decref(creation->readers);
    letter_clear(&creation->invitation);
    g_free(creation->retry_key);
    g_free(creation->fingerprint);
    g_free(creation);
}

static void set_going(const struct creation *creation)
{
    struct service *service = creation->service;
    log_write(service->log, CAUCUS_INFO, nullptr, "%s is %s", creation->id.text,
              creation->invitation.message ? "started" : "scheduled");
    service->counts.created++;
    record_task(service, creation->election, creation->id.text);
    progress_set_alarm(service, creation->id.text, creation->due);
    if (creation->invitation.message)
        service_announce(service, &creation->invitation);
}

static void on_written(struct chore *chore, const struct caucus_error *error)
{
    struct creation *creation = OWNER(chore, struct creation, chore);
    if (error)
        asker_apologise(&creation->asker, error);
    else if (creation->outcome == KEY_REUSED)
        asker_refuse(&creation->asker, STATUS_KEY_REUSED,
                     "This Idempotency-Key has already created a different task.");
    else
        asker_answer(&creation->asker, STATUS_CREATED,
                     json_pack("{s:s}", "social_task_id", creation->id.text));
    if (!error && creation->outcome == CREATED)
        set_going(creation);
    free_creation(creation);
}

/* A client that builds its task again may give it new times, and its keys in a new order. */
static char *fingerprint_of(const json_t *payload)
{
    json_auto_t *timeless = json_deep_copy(payload);
    json_object_del(json_object_get(timeless, "social_task"), "creation_time");
    json_object_del(json_object_get(timeless, "social_task"), "scheduled_time");
    char *text = json_dumps(timeless, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    free(text);
    return digest;
}

/* Starting in the same commit saves one, and lets the creator vote as soon as it has the id. */
static void plan(struct creation *creation, json_t *election)
{
    json_t *task = json_object_get(election, "task");
    creation->report = json_incref(json_object_get(task, "report_json"));
    json_object_del(task, "report_json");
    struct terms terms;
    terms_read(task, &terms, nullptr);
    creation->readers = terms.voters ? election_members(election, true) : nullptr;
    if (terms.start > clock_wall() || hook_id(election, HOOK_INVITE)) {
        creation->election = json_incref(election);
        creation->due = terms.start;
        return;
    }
    json_auto_t *nothing = json_object();
    creation->election = election_started(election, nothing);
    creation->invitation = letter_of_invitation(creation->election);
    creation->due = terms.deadline;
}

/* Asked before the checks, which a repeat may no longer pass: its deadline may have gone by. */
static bool is_repeat(struct creation *creation, const json_t *payload, const char *retry_key)
{
    const char *creator = creation->asker.subject;
    if (!creator)
        creator = json_text_at(json_object_get(payload, "social_task"), "created_by_subject_id");
    if (!creator)
        return false;
    creation->retry_key = g_strconcat(creator, "\n", retry_key, nullptr);
    creation->fingerprint = fingerprint_of(payload);
    struct database *database = storage_peek(creation->service->storage);
    bool found = find_earlier(creation, database);
    database_failed(database, nullptr); /* the writer looks again */
    return found;
}

void service_create_task(struct service *service, const json_t *payload, const char *retry_key,
                         struct asker asker)
{
    if (retry_key && !text_is_id(retry_key)) {
        asker_refuse(&asker, STATUS_REFUSED, "Idempotency-Key must be 1 to 255 bytes of text.");
        return;
    }
    struct creation *creation = g_new(struct creation, 1);
    *creation =
        (struct creation){{.work = write_task, .done = on_written}, service, .asker = asker};
    if (retry_key && is_repeat(creation, payload, retry_key)) {
        on_written(&creation->chore, nullptr);
        return;
    }
    creation->id = unused_id(service);
    json_auto_t *election = admit(service, payload, creation->id.text, &asker);
    if (!election) {
        free_creation(creation);
        return;
    }
    plan(creation, election);
    storage_write(service->storage, &creation->chore);
}
