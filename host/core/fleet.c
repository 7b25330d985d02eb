#include "core/fleet.h"

#include <string.h>

#include "core/agent.h"
#include "core/error.h"
#include "core/fleet_inputs.h"
#include "core/host.h"
#include "core/json.h"
#include "core/text.h"

struct fleet {
    struct caucus_host *host;
    struct program *file;
    unsigned revision;
    GHashTable *members;     /* struct agent_spec by id */
    struct roll *edit;       /* being tried, or nullptr */
    struct program *refused; /* that of the entry which failed, watched so that a fix is seen */
};

/* What a fleet file lists, on its way to being applied. */
struct roll {
    struct fleet *fleet;
    GHashTable *members;
    GPtrArray *order;          /* of the same specs */
    unsigned tried;            /* so many of them */
    struct caucus_error error; /* CAUCUS_OK so far, or why it is refused */
};

/* Reading */

static json_t *run_file(struct fleet *fleet, struct fleet_inputs *inputs,
                        struct caucus_error *error)
{
    static const char *const no_handlers[] = {nullptr};
    struct agent_spec spec = {"fleet", fleet->file, .bare = true, .handlers = no_handlers,
                              .inputs = inputs};
    struct agent *reader = agent_new(host_first_worker(fleet->host), &spec, error);
    if (!reader)
        return nullptr;
    json_t *list = script_returned(reader->script, error);
    agent_free(reader);
    if (!list)
        fail(error, CAUCUS_INVALID, "%s: %s", program_name(fleet->file), error->message);
    return list;
}

/* A token that is read from a file or a variable often ends in a newline. */
static void trim_tokens(json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        g_autofree char *token = g_strdup(json_text_at(entry, "token"));
        if (token)
            json_object_set_new(entry, "token", json_string(g_strstrip(token)));
    }
}

/* Lua quotes the word at a syntax error. That may be a token, which the log does not know yet. */
static void hide_quoted_word(struct caucus_error *error)
{
    char *quote = strstr(error->message, " near '");
    if (quote && !g_str_has_prefix(quote, " near '<"))
        *quote = '\0';
}

/* The secrets are put away before any script of the list is tried. */
static json_t *evaluate(struct fleet *fleet, struct caucus_error *error)
{
    struct fleet_inputs *inputs = fleet_inputs_new();
    secrets_add_file(fleet->host->secrets, program_path(fleet->file));
    fleet_inputs_note_file(inputs, program_path(fleet->file));
    json_t *list = run_file(fleet, inputs, error);
    if (!list)
        hide_quoted_word(error);
    trim_tokens(list);
    fleet_inputs_conceal(inputs, list, fleet->host->secrets);
    fleet_inputs_free(inputs);
    return list;
}

static bool check_entry(json_t *entry, struct caucus_error *error)
{
    static const char *const keys[] = {"id", "script", "settings", "token", nullptr};
    if (!json_is_object(entry))
        return fail(error, CAUCUS_INVALID, "expected a table such as {id = ..., script = ...}");
    for (void *at = json_object_iter(entry); at; at = json_object_iter_next(entry, at))
        if (!g_strv_contains(keys, json_object_iter_key(at)))
            return fail(error, CAUCUS_INVALID, "unknown key '%s'; use id, script, settings, token",
                        json_object_iter_key(at));
    if (!text_is_id(json_text_at(entry, "id")))
        return fail(error, CAUCUS_INVALID, "id must be a short string with no control characters");
    if (!json_text_at(entry, "script"))
        return fail(error, CAUCUS_INVALID, "script must be the path of a file");
    const json_t *settings = json_object_get(entry, "settings");
    if (settings && !json_is_object(settings))
        return fail(error, CAUCUS_INVALID, "settings must be a table with string keys");
    if (json_object_get(entry, "token") && !text_is_token(json_text_at(entry, "token")))
        return fail(error, CAUCUS_INVALID, "token must be a string of ASCII with no spaces");
    return true;
}

static struct program *open_script(struct fleet *fleet, const char *script)
{
    g_autofree char *folder = g_path_get_dirname(program_name(fleet->file));
    bool as_given = g_path_is_absolute(script) || strcmp(folder, ".") == 0;
    g_autofree char *path = as_given ? g_strdup(script) : g_build_filename(folder, script, nullptr);
    return program_open(fleet->host->programs, path, nullptr);
}

static bool read_entry(struct roll *roll, json_t *entry)
{
    if (!check_entry(entry, &roll->error))
        return false;
    struct agent_spec spec = {.id = json_text_at(entry, "id"),
                              .settings = json_object_get(entry, "settings"),
                              .token = json_text_at(entry, "token")};
    if (g_hash_table_contains(roll->members, spec.id))
        return fail(&roll->error, CAUCUS_INVALID, "an earlier entry has this id");

    spec.program = open_script(roll->fleet, json_text_at(entry, "script"));
    program_forget_faults(spec.program); /* earlier settings may have been their cause */
    g_ptr_array_add(roll->order, agent_specs_put(roll->members, &spec));
    program_unref(spec.program);
    return true;
}

static bool name_entry(struct roll *roll, size_t index, const char *id)
{
    enum caucus_code code =
        roll->error.code == CAUCUS_NOT_FOUND ? CAUCUS_INVALID : roll->error.code;
    return fail(&roll->error, code, "%s: entry %zu (%s): %s", program_name(roll->fleet->file),
                index + 1, id ? id : "no id", roll->error.message);
}

/* Sets `error.code` to CAUCUS_OK, or to why not. */
static void read_roll(void *data)
{
    struct roll *roll = data;
    roll->fleet->revision = program_revision(roll->fleet->file);
    json_auto_t *list = evaluate(roll->fleet, &roll->error);
    if (!list)
        return;
    if (!json_is_array(list) && !(json_is_object(list) && json_object_size(list) == 0)) {
        fail(&roll->error, CAUCUS_INVALID, "%s must return a list of {id = ..., script = ...}",
             program_name(roll->fleet->file));
        return;
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        if (!read_entry(roll, entry)) {
            name_entry(roll, i, json_text_at(entry, "id"));
            return;
        }
    }
    roll->error.code = CAUCUS_OK;
}

static struct roll *roll_new(struct fleet *fleet)
{
    struct roll *roll = g_new(struct roll, 1);
    *roll = (struct roll){fleet, agent_specs_new(), g_ptr_array_new(), .error = {}};
    worker_call(host_first_worker(fleet->host), read_roll, roll);
    return roll;
}

static void roll_free(struct roll *roll)
{
    g_hash_table_unref(roll->members);
    g_ptr_array_unref(roll->order);
    g_free(roll);
}

/* Trying. Entries are loaded aside first, so that a bad one changes nothing. */

static bool try_entry(struct roll *roll, unsigned index)
{
    struct agent_spec trial = *(struct agent_spec *)roll->order->pdata[index];
    trial.bare = true;
    struct agent *agent = agent_new(host_first_worker(roll->fleet->host), &trial, &roll->error);
    bool admitted = agent && agent_admits(agent, agent->script, &roll->error);
    if (agent)
        agent_free(agent);
    if (admitted)
        return true;
    roll->fleet->refused = program_ref(trial.program);
    return name_entry(roll, index, trial.id);
}

/* At start nothing runs yet that a later failure could disturb, so one entry a script will do. */
static void try_each_script(void *data)
{
    struct roll *roll = data;
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    for (unsigned i = 0; i < roll->order->len && roll->error.code == CAUCUS_OK; i++)
        if (g_hash_table_add(seen, ((struct agent_spec *)roll->order->pdata[i])->program))
            try_entry(roll, i);
}

static bool is_unchanged(const struct fleet *fleet, const struct agent_spec *spec)
{
    const struct agent_spec *present = g_hash_table_lookup(fleet->members, spec->id);
    return present && present->program == spec->program &&
           (present->settings == spec->settings || json_equal(present->settings, spec->settings)) &&
           g_strcmp0(present->token, spec->token) == 0;
}

/* Applying */

struct order {
    struct worker *worker;
    struct agent_spec *spec;
    struct caucus_error *error;
    struct bulk_job job;
};

static void add_member(void *data)
{
    struct order *order = data;
    worker_add_agent(order->worker, order->spec, order->error);
}

static void ensure_member(struct bulk_job *job)
{
    g_autofree struct order *order = OWNER(job, struct order, job);
    worker_ensure_agent(order->worker, order->spec);
    agent_spec_free(order->spec);
}

static void remove_member(struct bulk_job *job)
{
    g_autofree struct order *order = OWNER(job, struct order, job);
    worker_remove_agent(order->worker, order->spec->id);
    agent_spec_free(order->spec);
}

static void queue_order(void *data)
{
    struct order *order = data;
    bulk_job_queue(order->worker->loop, &order->job);
}

static void post_order(struct fleet *fleet, void (*run)(struct bulk_job *),
                       const struct agent_spec *spec)
{
    struct order *order = g_new(struct order, 1);
    *order = (struct order){host_worker_for(fleet->host, spec->id), agent_spec_copy(spec),
                            .job.run = run};
    loop_post(order->worker->loop, queue_order, order);
}

static void apply(struct fleet *fleet, const struct roll *roll)
{
    GHashTableIter present;
    g_hash_table_iter_init(&present, fleet->members);
    for (void *id, *spec; g_hash_table_iter_next(&present, &id, &spec);)
        if (!g_hash_table_contains(roll->members, id))
            post_order(fleet, remove_member, spec);
    for (unsigned i = 0; i < roll->order->len; i++)
        post_order(fleet, ensure_member, roll->order->pdata[i]);
    g_hash_table_unref(fleet->members);
    fleet->members = g_hash_table_ref(roll->members);
    log_write(fleet->host->log, CAUCUS_INFO, nullptr, "reloaded the fleet %s: %u agents",
              program_name(fleet->file), roll->order->len);
}

struct fleet *fleet_new(struct caucus_host *host, const char *path, struct caucus_error *error)
{
    struct fleet *fleet = g_new(struct fleet, 1);
    *fleet = (struct fleet){.host = host, .file = program_open(host->programs, path, nullptr)};
    struct roll *roll = roll_new(fleet);
    fleet->members = g_hash_table_ref(roll->members);
    worker_call(host_first_worker(host), try_each_script, roll);
    bool good =
        roll->error.code == CAUCUS_OK && host_make_room(host, roll->order->len, &roll->error);
    for (unsigned i = 0; good && i < roll->order->len; i++) {
        struct agent_spec *spec = roll->order->pdata[i];
        struct order order = {host_worker_for(host, spec->id), spec, .error = &roll->error};
        worker_call(order.worker, add_member, &order);
        good = roll->error.code == CAUCUS_OK || name_entry(roll, i, spec->id);
    }
    if (!good) {
        fail(error, roll->error.code, "%s", roll->error.message);
        g_clear_pointer(&fleet, fleet_free);
    }
    roll_free(roll);
    return fleet;
}

void fleet_review(struct fleet *fleet)
{
    if (fleet->revision == program_revision(fleet->file) && !fleet->refused && !fleet->edit)
        return;
    g_clear_pointer(&fleet->refused, program_unref);
    g_clear_pointer(&fleet->edit, roll_free);
    fleet->edit = roll_new(fleet);
}

bool fleet_proceed(struct fleet *fleet)
{
    struct roll *edit = fleet->edit;
    if (!edit)
        return false;
    if (edit->error.code == CAUCUS_OK && edit->tried < edit->order->len) {
        if (!is_unchanged(fleet, edit->order->pdata[edit->tried]))
            try_entry(edit, edit->tried);
        edit->tried++;
        return true;
    }
    if (edit->error.code == CAUCUS_OK)
        apply(fleet, edit);
    else
        log_write(fleet->host->log, CAUCUS_ERROR, nullptr, "the running fleet stays: %s",
                  edit->error.message);
    g_clear_pointer(&fleet->edit, roll_free);
    return true;
}

void fleet_free(void *fleet)
{
    struct fleet *ending = fleet;
    g_clear_pointer(&ending->edit, roll_free);
    program_unref(ending->refused);
    g_hash_table_unref(ending->members);
    program_unref(ending->file);
    g_free(ending);
}
