/* caucus completion: Tab completion for bash, from the tables behind --help. */
#include <stdio.h>

#include "cli/cli.h"

/* Where it offers nothing, bash completes file names. */
constexpr char LOGIC[] =
    "_caucus() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
    "    local typed=\"${COMP_WORDS[*]:1:COMP_CWORD-1} \" command=run name offers=\n"
    "    typed=${typed# }\n"
    "    for name in \"${!_caucus_flags[@]}\"; do\n"
    "        [[ $typed == \"$name \"* ]] && command=$name\n"
    "        [[ $name == \"$typed\"* ]] && name=${name#\"$typed\"} && offers+=\" ${name%% *}\"\n"
    "    done\n"
    "    if [[ $word == -* ]]; then\n"
    "        offers=${_caucus_flags[$command]}\n"
    "    elif [[ $previous == --* ]]; then\n"
    "        offers=${_caucus_choices[$command $previous]-}\n"
    "    fi\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$offers\" -- \"$word\")\n"
    "}\n"
    "complete -o default -F _caucus caucus";

static void print_tables(const struct command *command)
{
    g_autoptr(GPtrArray) options = command_options(command);
    g_autoptr(GString) flags = g_string_new("--help");
    for (unsigned i = 0; i < options->len; i++) {
        const struct option *option = options->pdata[i];
        if (!option->secret)
            g_string_append_printf(flags, " --%s", option->name);
        if (option->kind == OPTION_CHOICE) {
            g_autofree char *choices = g_strjoinv(" ", (char **)option->choices);
            printf("_caucus_choices['%s --%s']='%s'\n", command->name, option->name, choices);
        }
    }
    printf("_caucus_flags['%s']='%s'\n", command->name, flags->str);
}

static enum exit_code run(struct invocation *invocation)
{
    if (invocation->arguments->len > 0)
        return cli_usage_error(invocation, "this command takes no arguments");
    puts("# Made by `caucus completion`.\ndeclare -gA _caucus_flags _caucus_choices");
    for (size_t i = 0; cli_command(i); i++)
        print_tables(cli_command(i));
    puts(LOGIC);
    return EXIT_DONE;
}

const struct command completion_command = {
    .name = "completion",
    .usage = "",
    .summary = "Print Tab completion for bash",
    .run = run,
};
