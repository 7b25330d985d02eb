/* Picks the command. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/io.h"
#include "core/error.h"
#include "core/text.h"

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
    return index < G_N_ELEMENTS(commands) ? commands[index] : nullptr;
}

/* Whether `word` is the first of the two in the command's name. */
static bool in_family(const struct command *command, const char *word)
{
    return g_str_has_prefix(command->name, word) && command->name[strlen(word)] == ' ';
}

/* Lists the commands of one family, or with nullptr all. */
static void print_overview(FILE *stream, const char *family)
{
    fputs("Usage: caucus SCRIPT [FLAG]...\n       caucus COMMAND [ARGUMENT | FLAG]...\n\n"
          "Caucus runs agents, written in Lua, that take part in elections.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (!family || in_family(commands[i], family))
            fprintf(stream, "  %-14s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nEach has its own --help. `caucus SCRIPT` is short for `caucus run SCRIPT`, and\n"
          "`caucus --version` prints the version.\n",
          stream);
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
    const struct option *option = table ? options_find(table, name) : nullptr;
    return option && option->kind == OPTION_SWITCH;
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool takes_value(const char *word)
{
    const char *name = word + strspn(word, "-");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (is_switch(commands[i]->options, name))
            return false;
    return !strchr(word, '=') && !is_help(word) && !is_switch(config_options, name);
}

/* Flags may come first. nullptr if the first other word is no command. */
static const struct command *take_command(char **words, const char **first)
{
    while (*words && **words == '-')
        words += takes_value(*words) && words[1] ? 2 : 1;
    *first = *words;
    for (size_t i = 0; *words && i < G_N_ELEMENTS(commands); i++)
        if (take_name(commands[i], words))
            return commands[i];
    return nullptr;
}

/* A word that is no file, and does not look like one, was meant as a command. */
static bool is_script(const char *word)
{
    return strpbrk(word, "./") || g_file_test(word, G_FILE_TEST_EXISTS);
}

static enum exit_code explain_commands(const char *word, bool asked)
{
    g_autoptr(GStrvBuilder) first_words = g_strv_builder_new();
    for (size_t i = 0; cli_command(i); i++) {
        g_autofree char *first = g_strndup(commands[i]->name, strcspn(commands[i]->name, " "));
        g_strv_builder_add(first_words, first);
        if (!word || in_family(commands[i], word)) {
            print_overview(asked ? stdout : stderr, word);
            return asked ? EXIT_DONE : EXIT_USAGE;
        }
    }
    g_auto(GStrv) names = g_strv_builder_end(first_words);
    const char *meant = text_closest(word, (const char *const *)names);
    struct caucus_error error;
    fail(&error, CAUCUS_INVALID, "there is no command or script '%s'%s%s%s", word,
         meant ? "; did you mean " : "", meant ? meant : "", meant ? "?" : "");
    cli_failure(&error);
    fputs("Try: caucus --help\n", stderr);
    return EXIT_USAGE;
}

static enum exit_code run_with(const struct command *command, char **words)
{
    struct invocation invocation;
    enum exit_code code =
        invocation_parse(&invocation, command, words) ? command->run(&invocation) : EXIT_USAGE;
    invocation_clear(&invocation);
    return code;
}

/* After "--", every word is the user's text. */
static bool has_flag(char **words, const char *flag)
{
    while (*words && strcmp(*words, "--") != 0 && strcmp(*words, flag) != 0)
        words++;
    return g_strcmp0(*words, flag) == 0;
}

static enum exit_code dispatch(char **words)
{
    if (has_flag(words, "--version")) {
        printf("caucus %s\n", caucus_version());
        return EXIT_DONE;
    }
    bool help_first = g_strcmp0(*words, "help") == 0;
    bool help = help_first || has_flag(words, "--help") || has_flag(words, "-h");
    words += help_first;

    const char *first;
    const struct command *command = take_command(words, &first);
    /* Flags alone, such as --fleet FILE, also mean `run`. */
    if (!command && (first ? is_script(first) : *words && !help))
        command = &run_command;
    if (!command)
        return explain_commands(first, help);
    if (!help)
        return run_with(command, words);
    print_command_help(command);
    return EXIT_DONE;
}

/* A closed stream's number would go to the next file or socket, along with what we print. Held in
 * this way it reads as empty, and still cannot be written. */
static void hold_closed_streams()
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    hold_closed_streams();
    signal(SIGPIPE, SIG_IGN);
    enum exit_code code = argc > 0 ? dispatch(argv + 1) : EXIT_USAGE;
    return (int)(code == EXIT_DONE ? cli_flush() : code);
}
