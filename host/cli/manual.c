/* caucus manual: the man page, from the tables behind --help. */
#include <stdio.h>

#include "cli/cli.h"

/* One line of text that roff takes as it stands. */
static void print_line(const char *before, const char *text, const char *after)
{
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "\\", "\\e", 0);
    g_string_replace(escaped, "-", "\\-", 0);
    printf("%s\\&%s%s\n", before, escaped->str, after);
}

static void print_option(const struct option *option)
{
    g_autofree char *term = option_term(option);
    g_autofree char *meaning = option_meaning(option);
    print_line(".TP\n\\fB", term, "\\fR");
    print_line("", meaning, "");
}

/* The flags that several commands share are described once, in `shared`. */
static void print_command(const struct command *command, GPtrArray *shared)
{
    g_autofree char *heading = g_strdup_printf("caucus %s %s", command->name, command->usage);
    print_line(".SS\n", heading, "");
    print_line("", command->summary, ".");
    g_autoptr(GPtrArray) options = command_options(command);
    g_autoptr(GString) names = g_string_new(nullptr);
    for (unsigned i = 0; i < options->len; i++) {
        const struct option *option = options->pdata[i];
        if (command->options && options_find(command->options, option->name) == option) {
            print_option(option);
            continue;
        }
        if (!g_ptr_array_find(shared, option, nullptr))
            g_ptr_array_add(shared, (void *)option);
        if (!option->secret)
            g_string_append_printf(names, "%s--%s", names->len ? ", " : "", option->name);
    }
    print_line(".PP\nShared flags:\n", names->str, ".");
}

static void print_shared(const GPtrArray *shared, bool secret)
{
    for (unsigned i = 0; i < shared->len; i++)
        if (((const struct option *)shared->pdata[i])->secret == secret)
            print_option(shared->pdata[i]);
}

static enum exit_code run(struct invocation *invocation)
{
    if (invocation->arguments->len > 0)
        return cli_usage_error(invocation, "this command takes no arguments");
    printf(".TH CAUCUS 1 \"\" \"caucus %s\"\n.nh\n.ad l\n", caucus_version());
    puts(".SH NAME\ncaucus \\- run agents, written in Lua, that take part in elections\n"
         ".SH SYNOPSIS\n.B caucus\nSCRIPT [FLAG]...\n.br\n.B caucus\nCOMMAND [ARGUMENT | FLAG]...\n"
         ".SH DESCRIPTION\nScripts decide; the host does the sockets, retries, storage and reloads."
         "\nResults go to standard output, and the log to standard error.\n"
         "A default is shown in (round) brackets, and a flag's variable in [square] ones.\n"
         ".SH COMMANDS");
    g_autoptr(GPtrArray) shared = g_ptr_array_new();
    for (size_t i = 0; cli_command(i); i++)
        print_command(cli_command(i), shared);
    puts(".SH SHARED FLAGS");
    print_shared(shared, false);
    puts(".SH ENVIRONMENT\nA flag overrides its variable. Other users can read a command line, so "
         "pass a URL\nthat has a password through the environment. These secrets have no flag:");
    print_shared(shared, true);
    puts(".SH SIGNALS\nSIGHUP reloads the scripts. SIGINT and SIGTERM stop cleanly; a second one "
         "exits at once.\n"
         ".SH EXIT STATUS\n0 done; 1 failed; 2 a mistake of usage or configuration.\n"
         ".SH SEE ALSO\nThe manual and the examples, in share/doc/caucus below the prefix.");
    return EXIT_DONE;
}

const struct command manual_command = {
    .name = "manual",
    .usage = "",
    .summary = "Print the man page, in roff",
    .run = run,
};
