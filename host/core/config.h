/* config.h: the host's settings. Read-only once a host has them, so any thread may look. */
#pragma once

#include "core/log.h"
#include "core/option.h"
#include "core/url.h"

/* A command offers the groups that concern it. */
enum config_group {
    CONFIG_LOG = 1 << 0,
    CONFIG_SCRIPTS = 1 << 1, /* settings, limits and the sandbox */
    CONFIG_STATE = 1 << 2,
    CONFIG_CLIENT = 1 << 3, /* where the voting service is */
    CONFIG_BUS = 1 << 4,
    CONFIG_AGENTS = 1 << 5,
    CONFIG_NETWORK = 1 << 6,
    CONFIG_TLS = 1 << 7,     /* just --ca-file, where a proxy has no place */
    CONFIG_NATS = 1 << 14,   /* just what it takes to reach NATS_URL */
    CONFIG_BROKER = 1 << 11, /* RabbitMQ */
    CONFIG_SDK = 1 << 12,    /* the Python SDK's task queue and subjects */
    CONFIG_STATUS = 1 << 15,
};

/* What it takes to reach one NATS server. Credentials are nullptr unless meant for that server. */
struct nats_access {
    const struct url *url;
    const char *token, *user, *password, *creds_file;
};

struct caucus_config {
    unsigned log_level;
    GPtrArray *settings;
    double cpu_limit, time_limit, grace;
    unsigned memory_limit; /* MiB */
    GPtrArray *allow_run, *allow_read;
    bool trusted;
    char *state_dir;
    bool throwaway_state;

    /* Read these through config_service_url. */
    struct url *voting_url, *submission_url, *intake_url, *query_url;
    char *voting_token;
    double poll_seconds;

    struct url *redis_url;
    /* Read these through config_nats and config_voting_nats. */
    struct url *voting_nats_url, *nats_url;
    char *voting_nats_creds, *nats_token, *nats_user, *nats_password, *nats_creds;

    struct url *amqp_url, *task_redis_url, *subject_db_url;
    char *task_list, *result_list;

    unsigned threads, max_pending, max_backlog; /* the last in MiB */
    char *model_url, *model, *model_key;        /* checked only if a script uses them */
    char *nsed_stream, *nsed_prefix, *nsed_api_prefix;
    unsigned nsed_max_tasks;
    double nsed_heartbeat;
    char *ca_file;
    struct url *proxy;
    char *status_address, *status_token;

    /* The embedder hands messages to voting_deliver, so agents need no bus. No option sets it. */
    bool local_bus;
    /* Scripts are read once, and never watched or reloaded. No option sets it. */
    bool fixed_scripts;
    /* Borrowed. The voting service's secrets, which no hook may read. No option sets them. */
    const char *tokens_file, *tls_key_file;
    /* Borrowed. Takes every HTTP request, in place of the network. No option sets it. */
    struct http_stand_in *http_stand_in;
};

extern const struct option config_options[];

/* Finds settings that contradict each other, or name files that cannot be read. */
bool config_check(const struct caucus_config *config, struct caucus_error *error);
void config_hide_secrets(const struct caucus_config *config, struct log *log);
/* Whether the environment variable `name` holds one of the host's secrets. */
bool config_is_secret_variable(const char *name, const char *value);

/* --threads, or if that is not set, what so many agents can use. */
unsigned config_threads(const struct caucus_config *config, unsigned agents);

enum service_part { SERVICE_SUBMISSION, SERVICE_INTAKE, SERVICE_QUERY };

/* nullptr if not set, with a message that names the variable. */
const struct url *config_service_url(const struct caucus_config *config, enum service_part part,
                                     struct caucus_error *error);
/* NATS_URL, and the server for voting. `url` is nullptr for none. Both borrow `config`. */
struct nats_access config_nats(const struct caucus_config *config);
struct nats_access config_voting_nats(const struct caucus_config *config);
/* Where the folder for state is, or would be. The caller frees it. */
char *config_state_path(const struct caucus_config *config);
/* The folder for state, created if need be and private to the user. The caller frees it. */
char *config_state_dir(const struct caucus_config *config, struct caucus_error *error);
