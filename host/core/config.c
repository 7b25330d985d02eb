#include "core/config.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "core/text.h"

enum { MAX_THREADS = 256, AGENTS_PER_THREAD = 500, MAX_AUTOMATIC_THREADS = 8 };

struct caucus_config *caucus_config_new()
{
    struct caucus_config *config = g_new0(struct caucus_config, 1);
    options_init(config_options, config);
    return config;
}

void caucus_config_free(struct caucus_config *config)
{
    if (!config)
        return;
    options_clear(config_options, config);
    g_free(config);
}

bool caucus_config_set(struct caucus_config *config, const char *name, const char *value,
                       struct caucus_error *error)
{
    const struct option *option = options_find(config_options, name);
    if (!option)
        return fail(error, CAUCUS_INVALID, "there is no setting called '%s'", name);
    return option_set(option, config, value, name, error);
}

bool caucus_config_read_environment(struct caucus_config *config, struct caucus_error *error)
{
    for (const struct option *option = config_options; option->name; option++)
        if (!option_read_environment(option, config, error))
            return false;
    return true;
}

static bool check_readable(const char *path, const char *setting, struct caucus_error *error)
{
    return !path || access(path, R_OK) == 0 ||
           fail(error, CAUCUS_INVALID, "%s: cannot read %s: %s", setting, path, g_strerror(errno));
}

bool config_check(const struct caucus_config *config, struct caucus_error *error)
{
    if (config->threads > MAX_THREADS)
        return fail(error, CAUCUS_INVALID, "--threads: at most %d", MAX_THREADS);
    if (!config->nats_user != !config->nats_password)
        return fail(error, CAUCUS_INVALID, "NATS_USER and NATS_PASS must be set together");
    if (config->voting_nats_creds && !config->voting_nats_url)
        return fail(error, CAUCUS_INVALID, "VOTING_NATS_CREDS is set, but VOTING_NATS_URL is not");
    if (config->voting_token && !text_is_token(config->voting_token))
        return fail(error, CAUCUS_INVALID, "VOTING_TOKEN: expected ASCII with no spaces");
    if (config->status_token && !text_is_token(config->status_token))
        return fail(error, CAUCUS_INVALID, "CAUCUS_STATUS_TOKEN: expected ASCII with no spaces");
    for (unsigned i = 0; i < config->allow_read->len; i++)
        if (!check_readable(config->allow_read->pdata[i], "--allow-read", error))
            return false;
    return check_readable(config->ca_file, "--ca-file", error) &&
           check_readable(config->nats_creds, "NATS_CREDS", error) &&
           check_readable(config->voting_nats_creds, "VOTING_NATS_CREDS", error);
}

void config_hide_secrets(const struct caucus_config *config, struct log *log)
{
    for (const struct option *option = config_options; option->name; option++)
        if (option->kind == OPTION_URL)
            log_hide_url(log, G_STRUCT_MEMBER(struct url *, config, option->offset));
    log_hide(log, config->voting_token);
    log_hide(log, config->model_key);
    log_hide(log, config->status_token);
    log_hide(log, config->nats_token);
    log_hide(log, config->nats_password);
}

bool config_is_secret_variable(const char *name, const char *value)
{
    bool has_user = strchr(value, '@');
    for (const struct option *option = config_options; option->name; option++)
        if (g_strcmp0(option->variable, name) == 0)
            return option->secret || (has_user && g_strcmp0(option->value_name, "URL") == 0);
    /* `caucus serve` also reads upstream's names. */
    return has_user && (g_str_equal(name, "ORG_REDIS_URL") || g_str_equal(name, "ORG_NATS_URL"));
}

unsigned config_threads(const struct caucus_config *config, unsigned agents)
{
    if (config->threads)
        return config->threads;
    unsigned most = MIN(g_get_num_processors(), MAX_AUTOMATIC_THREADS);
    return CLAMP(agents / AGENTS_PER_THREAD, 1, most);
}

const struct url *config_service_url(const struct caucus_config *config, enum service_part part,
                                     struct caucus_error *error)
{
    static const char *const names[] = {"SUBMISSION", "INTAKE", "QUERY"};
    const struct url *own[] = {config->submission_url, config->intake_url, config->query_url};
    const struct url *url = own[part] ? own[part] : config->voting_url;
    if (!url)
        fail(error, CAUCUS_INVALID, "VOTING_%s_URL (or VOTING_URL) is not set", names[part]);
    return url;
}

struct nats_access config_nats(const struct caucus_config *config)
{
    return (struct nats_access){config->nats_url, config->nats_token, config->nats_user,
                                config->nats_password, config->nats_creds};
}

struct nats_access config_voting_nats(const struct caucus_config *config)
{
    const struct url *own = config->voting_nats_url, *shared = config->nats_url;
    bool same_server = own && shared && strcmp(own->text, shared->text) == 0;
    if (own && (!same_server || own->user || config->voting_nats_creds))
        return (struct nats_access){.url = own, .creds_file = config->voting_nats_creds};
    return config_nats(config);
}

char *config_state_path(const struct caucus_config *config)
{
    return config->state_dir ? g_canonicalize_filename(config->state_dir, nullptr)
                             : g_build_filename(g_get_user_state_dir(), "caucus", nullptr);
}

char *config_state_dir(const struct caucus_config *config, struct caucus_error *error)
{
    g_autofree char *folder = config_state_path(config);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        return g_steal_pointer(&folder);
    fail(error, CAUCUS_INVALID, "--state-dir: cannot create %s: %s", folder, g_strerror(errno));
    return nullptr;
}
