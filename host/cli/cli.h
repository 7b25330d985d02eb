/* cli.h: what the commands share. Each command is one file, and one line in main.c. */
#pragma once

#include "core/config.h"

enum exit_code { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

/* A parsed command line. */
struct invocation {
    const struct command *command;
    char **words;                 /* as they were given */
    GPtrArray *arguments;         /* of char *: the words that are not flags */
    void *options;                /* the command's own struct */
    struct caucus_config *config; /* nullptr once cli_host has taken it */
    struct console *console;
};

struct command {
    const char *name;    /* one word, or two as in "task list" */
    const char *usage;   /* its arguments, such as "SCRIPT..." */
    const char *summary; /* one line */
    unsigned groups;     /* of enum config_group: the host's settings that it takes and reads */
    bool quiet;          /* it logs from warnings up, unless told otherwise */
    const struct option *options; /* optional: its own flags */
    size_t options_size;
    enum exit_code (*run)(struct invocation *invocation);
};

extern const struct command run_command;
extern const struct command elect_command;
extern const struct command serve_command;
extern const struct command task_create_command;
extern const struct command task_list_command;
extern const struct command task_status_command;
extern const struct command task_report_command;
extern const struct command task_wait_command;
extern const struct command vote_command;
extern const struct command tally_command;
extern const struct command check_command;
extern const struct command try_command;
extern const struct command deliberate_command;
extern const struct command exec_command;
extern const struct command mcp_command;
extern const struct command redeem_command;
extern const struct command agents_command;
extern const struct command prompt_command;
extern const struct command delegate_command;
extern const struct command manual_command;
extern const struct command completion_command;

/* Each command in turn, then nullptr. */
const struct command *cli_command(size_t index);

/* Reads the flags, and the variables that no flag overrides. False, having said why, on a mistake.
 * Either way, end with invocation_clear. */
bool invocation_parse(struct invocation *invocation, const struct command *command, char **words);
void invocation_clear(struct invocation *invocation);
void print_command_help(const struct command *command);
/* Of const struct option *: all that the command takes, secrets too. The caller frees the array. */
GPtrArray *command_options(const struct command *command);
/* The two columns of an option's help, which the caller frees. */
char *option_term(const struct option *option);
char *option_meaning(const struct option *option);

/* These print "caucus: ..." to stderr, and return the exit code that fits. */
enum exit_code cli_usage_error(const struct invocation *invocation, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
enum exit_code cli_failure(const struct caucus_error *error);

/* An id for the agent that runs the script: its file's name, less ".lua". The caller frees it. */
char *cli_name_of_script(const char *path);

/* A host that logs to stderr and prints to stdout. `event` may be nullptr, and gets `context`. */
struct caucus_host *cli_host(struct invocation *invocation,
                             void (*event)(void *context, const struct caucus_event *event),
                             void *context, struct caucus_error *error);
/* caucus_run, with SIGINT and SIGTERM to stop (a second ends the process) and SIGHUP to reload. */
void cli_run(struct caucus_host *host);
