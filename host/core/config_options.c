/* The one table of the host's settings: flags, variables, defaults and help all come from it. */
#include "core/config.h"

static const char *const http[] = {"http", "https", NULL};
static const char *const redis[] = {"redis", "rediss", NULL};
static const char *const nats[] = {"nats", "tls", NULL};

#define FIELD(name) offsetof(struct caucus_config, name)

const struct option config_options[] = {
    {"voting-url", OPTION_URL, FIELD(voting_url), "URL",
     "The voting service, for each of the next three that is not set", .variable = "VOTING_URL",
     .choices = http, .groups = CONFIG_CLIENT},
    {"submission-url", OPTION_URL, FIELD(submission_url), "URL", "Where tasks are created",
     .variable = "VOTING_SUBMISSION_URL", .choices = http, .groups = CONFIG_CLIENT},
    {"intake-url", OPTION_URL, FIELD(intake_url), "URL", "Where votes are sent",
     .variable = "VOTING_INTAKE_URL", .choices = http, .groups = CONFIG_CLIENT},
    {"query-url", OPTION_URL, FIELD(query_url), "URL", "Where results are read",
     .variable = "VOTING_QUERY_URL", .choices = http, .groups = CONFIG_CLIENT},
    {"voting-token", OPTION_TEXT, FIELD(voting_token), "TOKEN",
     "Bearer token for the voting service", .variable = "VOTING_TOKEN", .secret = true,
     .groups = CONFIG_CLIENT},
    {"poll-seconds", OPTION_PERIOD, FIELD(poll_seconds), "SECONDS",
     "Longest wait between polls for a result", .initial = "15",
     .variable = "VOTING_RESULT_POLL_SECONDS", .groups = CONFIG_CLIENT},

    {"redis-url", OPTION_URL, FIELD(redis_url), "URL", "Redis, for invitations and result hints",
     .variable = "VOTING_REDIS_URL", .choices = redis, .groups = CONFIG_BUS},
    {"nats-url", OPTION_URL, FIELD(nats_url), "URL", "NATS, for invitations and result hints",
     .variable = "NATS_URL", .choices = nats, .groups = CONFIG_BUS},
    {"nats-creds", OPTION_TEXT, FIELD(nats_creds), "FILE", "Credentials file for --nats-url",
     .variable = "NATS_CREDS", .groups = CONFIG_BUS},
    {"nats-token", OPTION_TEXT, FIELD(nats_token), "TOKEN", "Token for --nats-url",
     .variable = "NATS_TOKEN", .secret = true, .groups = CONFIG_BUS},
    {"nats-user", OPTION_TEXT, FIELD(nats_user), "USER", "User for --nats-url",
     .variable = "NATS_USER", .secret = true, .groups = CONFIG_BUS},
    {"nats-pass", OPTION_TEXT, FIELD(nats_password), "PASSWORD", "Password for --nats-url",
     .variable = "NATS_PASS", .secret = true, .groups = CONFIG_BUS},
    {"voting-nats-url", OPTION_URL, FIELD(voting_nats_url), "URL",
     "A separate NATS for voting, with credentials of its own", .variable = "VOTING_NATS_URL",
     .choices = nats, .groups = CONFIG_BUS},
    {"voting-nats-creds", OPTION_TEXT, FIELD(voting_nats_creds), "FILE",
     "Credentials file for --voting-nats-url", .variable = "VOTING_NATS_CREDS",
     .groups = CONFIG_BUS},

    {"ca-file", OPTION_TEXT, FIELD(ca_file), "FILE",
     "Certificates to trust for HTTPS, Redis and NATS", .variable = "CAUCUS_CA_FILE",
     .groups = CONFIG_NETWORK},
    {"proxy", OPTION_URL, FIELD(proxy), "URL", "Proxy for HTTP requests; http_proxy is not read",
     .variable = "CAUCUS_PROXY", .choices = http, .groups = CONFIG_NETWORK},

    {"state-dir", OPTION_TEXT, FIELD(state_dir), "DIR",
     "Where state is kept, by default $XDG_STATE_HOME/caucus", .variable = "STATE_DIRECTORY",
     .groups = CONFIG_STATE},
    {"throwaway-state", OPTION_SWITCH, FIELD(throwaway_state), NULL,
     "Keep state in memory, so that a restart forgets everything", .groups = CONFIG_STATE},

    {"threads", OPTION_COUNT, FIELD(threads), "N",
     "Event loops to spread the agents over; by default one for each 500, up to the cores",
     .groups = CONFIG_AGENTS},
    {"max-pending", OPTION_COUNT, FIELD(max_pending), "N", "Unfinished elections per agent",
     .initial = "500000", .groups = CONFIG_AGENTS},
    {"max-backlog", OPTION_COUNT, FIELD(max_backlog), "MIB",
     "Messages held in memory per loop, waiting or unanswered", .initial = "256",
     .groups = CONFIG_AGENTS},

    {"set", OPTION_PAIRS, FIELD(settings), "KEY=VALUE", "Put a string in caucus.settings",
     .groups = CONFIG_SCRIPTS},
    {"cpu-limit", OPTION_PERIOD, FIELD(cpu_limit), "SECONDS", "CPU time of a script between waits",
     .initial = "1", .groups = CONFIG_SCRIPTS},
    {"time-limit", OPTION_PERIOD, FIELD(time_limit), "SECONDS",
     "Time for one call, except on_start and on_result", .initial = "600",
     .groups = CONFIG_SCRIPTS},
    {"memory-limit", OPTION_COUNT, FIELD(memory_limit), "MIB", "Memory of an agent's script",
     .initial = "256", .groups = CONFIG_SCRIPTS},
    {"grace", OPTION_SECONDS, FIELD(grace), "SECONDS", "Time for calls to finish at a stop",
     .initial = "10", .groups = CONFIG_SCRIPTS},
    {"allow-run", OPTION_LIST, FIELD(allow_run), "PROGRAM", "Let scripts run this program",
     .groups = CONFIG_SCRIPTS},
    {"allow-read", OPTION_LIST, FIELD(allow_read), "DIR", "Let scripts read in this folder",
     .groups = CONFIG_SCRIPTS},
    {"trusted", OPTION_SWITCH, FIELD(trusted), NULL,
     "Give scripts all of Lua's library, and any file or program", .groups = CONFIG_SCRIPTS},

    {"log-level", OPTION_CHOICE, FIELD(log_level), "LEVEL",
     "Least level to log, which elect raises to warn unless told", .initial = "info",
     .choices = log_level_names, .groups = CONFIG_LOG},
    {0},
};
