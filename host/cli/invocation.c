/* From words and variables to settings, and from the same tables to --help. */
#include <stdarg.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/console.h"
#include "core/error.h"
#include "core/text.h"

enum { HELP_COLUMN = 30 };

/* A flag that a command takes, and the struct that it fills. */
struct flag {
    const struct option *option;
    void *values;
};

static void add_flags(GArray *flags, const struct option *table, unsigned groups, void *values)
{
    for (const struct option *option = table; option && option->name; option++)
        if (!option->groups || (option->groups & groups))
            g_array_append_val(flags, ((struct flag){option, values}));
}

static GArray *list_flags(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    GArray *flags = g_array_new(TRUE, FALSE, sizeof(struct flag));
    add_flags(flags, command->options, 0, invocation->options);
    add_flags(flags, config_options, command->groups | CONFIG_LOG, invocation->config);
    add_flags(flags, console_options, 0, invocation->console);
    return flags;
}

static const struct flag *find_flag(const struct flag *flags, const char *spelling,
                                    struct caucus_error *error)
{
    const char *name = spelling + strspn(spelling, "-");
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const struct flag *flag = flags; flag->option; flag++) {
        if (strcmp(flag->option->name, name) != 0) {
            g_ptr_array_add(names, (char *)flag->option->name);
        } else if (flag->option->secret) {
            fail(error, CAUCUS_INVALID, "a secret has no flag; set %s", flag->option->variable);
            return nullptr;
        } else {
            return flag;
        }
    }
    g_ptr_array_add(names, nullptr);
    const char *meant = text_closest(name, (const char *const *)names->pdata);
    fail(error, CAUCUS_INVALID, "unknown flag %s%s%s%s", spelling, meant ? "; did you mean --" : "",
         meant ? meant : "", meant ? "?" : "");
    return nullptr;
}

/* Reads the flag at `*words`, and leaves that at its last word. */
static bool read_flag(const struct flag *flags, char ***words, GHashTable *given,
                      struct caucus_error *error)
{
    const char *word = **words, *equals = strchrnul(word, '=');
    g_autofree char *spelling = g_strndup(word, (size_t)(equals - word));
    const struct flag *flag = find_flag(flags, spelling, error);
    if (!flag)
        return false;
    const char *value = equals + 1;
    if (!*equals)
        value = flag->option->kind == OPTION_SWITCH ? "true" : *++*words;
    if (!value || (!*equals && g_str_has_prefix(value, "--")))
        return fail(error, CAUCUS_INVALID, "%s needs a value: %s", spelling,
                    flag->option->value_name);
    g_hash_table_add(given, (void *)flag->option);
    return option_set(flag->option, flag->values, value, spelling, error);
}

/* --voting-url also overrides the three variables that it stands for. */
static bool overridden(const struct option *option, GHashTable *given)
{
    static const char *const parts[] = {"submission-url", "intake-url", "query-url", nullptr};
    return g_hash_table_contains(given, option) ||
           (g_strv_contains(parts, option->name) &&
            g_hash_table_contains(given, options_find(config_options, "voting-url")));
}

static bool read_words(struct invocation *invocation, char **words, struct caucus_error *error)
{
    g_autoptr(GArray) list = list_flags(invocation);
    const struct flag *flags = &g_array_index(list, struct flag, 0);
    g_autoptr(GHashTable) given = g_hash_table_new(nullptr, nullptr);
    for (bool flags_over = false; *words; words++) {
        if (flags_over || **words != '-' || strcmp(*words, "-") == 0)
            g_ptr_array_add(invocation->arguments, *words);
        else if (strcmp(*words, "--") == 0)
            flags_over = true;
        else if (!read_flag(flags, &words, given, error))
            return false;
    }
    for (const struct flag *flag = flags; flag->option; flag++)
        if (!overridden(flag->option, given) &&
            !option_read_environment(flag->option, flag->values, error))
            return false;
    return true;
}

bool invocation_parse(struct invocation *invocation, const struct command *command, char **words)
{
    *invocation = (struct invocation){
        .command = command,
        .words = words,
        .arguments = g_ptr_array_new(),
        .options = g_malloc0(command->options_size),
        .config = caucus_config_new(),
        .console = g_new0(struct console, 1),
    };
    invocation->console->output = stdout;
    options_init(console_options, invocation->console);
    if (command->options)
        options_init(command->options, invocation->options);
    if (command->quiet)
        invocation->config->log_level = CAUCUS_WARN;
    /* A command that is not told where state lives must not touch the user's. */
    invocation->config->throwaway_state = !(command->groups & CONFIG_STATE);

    struct caucus_error error;
    if (read_words(invocation, words, &error))
        return true;
    cli_usage_error(invocation, "%s", error.message);
    return false;
}

void invocation_clear(struct invocation *invocation)
{
    if (invocation->command->options)
        options_clear(invocation->command->options, invocation->options);
    g_free(invocation->options);
    g_free(invocation->console);
    caucus_config_free(invocation->config);
    g_ptr_array_unref(invocation->arguments);
}

char *cli_name_of_script(const char *path)
{
    char *name = g_path_get_basename(path);
    if (g_str_has_suffix(name, ".lua"))
        *strrchr(name, '.') = '\0';
    return name;
}

/* Help */

GPtrArray *command_options(const struct command *command)
{
    g_autoptr(GArray) flags = list_flags(&(struct invocation){.command = command});
    GPtrArray *options = g_ptr_array_new();
    for (unsigned i = 0; i < flags->len; i++)
        g_ptr_array_add(options, (void *)g_array_index(flags, struct flag, i).option);
    return options;
}

char *option_term(const struct option *option)
{
    if (option->secret)
        return g_strdup(option->variable);
    return g_strconcat("--", option->name, option->value_name ? " " : nullptr, option->value_name,
                       nullptr);
}

char *option_meaning(const struct option *option)
{
    GString *text = g_string_new(option->help);
    if (option->kind == OPTION_CHOICE) {
        g_autofree char *choices = g_strjoinv(", ", (char **)option->choices);
        g_string_append_printf(text, ": %s", choices);
    }
    if (option->kind == OPTION_LIST || option->kind == OPTION_PAIRS)
        g_string_append(text, "; may be repeated");
    if (option->initial)
        g_string_append_printf(text, " (%s)", option->initial);
    if (option->variable && !option->secret)
        g_string_append_printf(text, " [$%s]", option->variable);
    return g_string_free(text, FALSE);
}

static void print_option(const struct option *option)
{
    g_autofree char *term = option_term(option);
    g_autofree char *meaning = option_meaning(option);
    printf("  %-*s %s\n", HELP_COLUMN - 2, term, meaning);
}

void print_command_help(const struct command *command)
{
    g_autoptr(GPtrArray) options = command_options(command);
    printf("Usage: caucus %s%s%s\n\n%s\n\nFlags, with (defaults) and [$variables]:\n",
           command->name, *command->usage ? " " : "", command->usage, command->summary);
    g_autoptr(GPtrArray) secrets = g_ptr_array_new();
    for (unsigned i = 0; i < options->len; i++) {
        struct option shown = *(const struct option *)options->pdata[i];
        if (command->quiet && shown.choices == log_level_names)
            shown.initial = log_level_names[CAUCUS_WARN];
        if (shown.secret)
            g_ptr_array_add(secrets, options->pdata[i]);
        else
            print_option(&shown);
    }
    if (secrets->len > 0)
        puts("\nOther users can read a command line, so pass a URL that has a password through "
             "the\nenvironment. These secrets have no flag:");
    for (unsigned i = 0; i < secrets->len; i++)
        print_option(secrets->pdata[i]);
}

/* Errors */

static void complain(const char *message)
{
    g_autoptr(GString) text = g_string_new("caucus: ");
    console_append_lines(text, message);
    fprintf(stderr, "%s\n", text->str);
}

enum exit_code cli_usage_error(const struct invocation *invocation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    complain(message);
    fprintf(stderr, "Try: caucus %s --help\n", invocation->command->name);
    return EXIT_USAGE;
}

enum exit_code cli_failure(const struct caucus_error *error)
{
    complain(error->message);
    bool setting = error->code == CAUCUS_INVALID || error->code == CAUCUS_NOT_FOUND ||
                   error->code == CAUCUS_DUPLICATE;
    return setting ? EXIT_USAGE : EXIT_FAILED;
}
