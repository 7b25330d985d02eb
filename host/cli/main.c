/* Picks the command. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/io.h"
#include "core/error.h"

static const struct command *const commands[] = {
    &run_command,        &elect_command,       &serve_command,       &task_create_command,
    &task_list_command,  &task_status_command, &task_report_command, &task_wait_command,
    &vote_command,       &tally_command,       &check_command,       &try_command,
    &delegate_command,   &deliberate_command,  &exec_command,        &mcp_command,
    &redeem_command,     &agents_command,      &prompt_command,      &manual_command,
    &completion_command,
};

const struct command *cli_command(size_t index)
{
    return index < G_N_ELEMENTS(commands) ? commands[index] : NULL;
}

static void print_overview(FILE *stream)
{
    (void)fputs("Usage: caucus SCRIPT [FLAG]...\n       caucus COMMAND [ARGUMENT | FLAG]...\n\n"
                "Caucus runs agents, written in Lua, that take part in elections.\n\nCommands:\n",
                stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        (void)fprintf(stream, "  %-14s %s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\nEach has its own --help; `caucus --version` prints the version.\n", stream);
}

/* Removes the command's name from the front of `words`, if it is there. */
static bool take_name(const struct command *command, char **words)
{
    g_auto(GStrv) name = g_strsplit(command->name, " ", 0);
    unsigned length = g_strv_length(name);
    for (unsigned i = 0; i < length; i++)
        if (g_strcmp0(words[i], name[i]) != 0)
            return false;
    memmove(words, words + length, (g_strv_length(words + length) + 1) * sizeof *words);
    return true;
}

static bool is_switch(const struct option *table, const char *name)
{
    const struct option *option = table ? options_find(table, name) : NULL;
    return option && option->kind == OPTION_SWITCH;
}

static bool takes_value(const char *word)
{
    const char *name = word + strspn(word, "-");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (is_switch(commands[i]->options, name))
            return false;
    return !strchr(word, '=') && !is_switch(config_options, name);
}

/* Flags may come first. NULL if the first other word is no command. */
static const struct command *take_command(char **words, const char **first)
{
    while (*words && **words == '-')
        words += takes_value(*words) && words[1] ? 2 : 1;
    *first = *words;
    for (size_t i = 0; *words && i < G_N_ELEMENTS(commands); i++)
        if (take_name(commands[i], words))
            return commands[i];
    return NULL;
}

/* A word that is no file, and does not look like one, was meant as a command. */
static bool is_unknown_command(const char *word)
{
    return word && !strpbrk(word, "./") && !g_file_test(word, G_FILE_TEST_EXISTS);
}

static enum exit_code run_command_with(const struct command *command, char **words, bool implied)
{
    struct invocation invocation;
    bool help = false;
    enum exit_code code = EXIT_USAGE;
    if (invocation_parse(&invocation, command, words, &help))
        code = help ? EXIT_DONE : command->run(&invocation);
    if (help && implied) {
        print_overview(stdout);
        putchar('\n');
    }
    if (help)
        print_command_help(command);
    invocation_clear(&invocation);
    return code == EXIT_DONE ? cli_flush() : code;
}

/* A closed stream's number would go to the next file or socket, along with what we print. Held in
 * this way it reads as empty, and still cannot be written. */
static void hold_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    hold_closed_streams();
    (void)signal(SIGPIPE, SIG_IGN);
    char **words = argv + 1;
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (g_strv_contains((const char *const *)words, "--version")) {
        printf("caucus %s\n", caucus_version());
        return EXIT_DONE;
    }

    const char *first;
    const struct command *command = take_command(words, &first);
    if (!command && is_unknown_command(first)) {
        struct caucus_error error;
        fail(&error, CAUCUS_INVALID, "'%s' is neither a script nor a whole command", first);
        cli_failure(&error);
        print_overview(stderr);
        return EXIT_USAGE;
    }
    return (int)run_command_with(command ? command : &run_command, words, !command);
}
