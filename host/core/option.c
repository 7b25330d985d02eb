#include "core/option.h"

#include <math.h>
#include <string.h>

#include "core/error.h"
#include "core/url.h"

static void *field_of(const struct option *option, void *values)
{
    return (char *)values + option->offset;
}

static bool is_list(const struct option *option)
{
    return option->kind == OPTION_LIST || option->kind == OPTION_PAIRS;
}

void options_init(const struct option *table, void *values)
{
    for (const struct option *option = table; option->name; option++) {
        if (is_list(option))
            *(GPtrArray **)field_of(option, values) = g_ptr_array_new_with_free_func(g_free);
        if (option->initial)
            option_set(option, values, option->initial, option->name, nullptr);
    }
}

void options_clear(const struct option *table, void *values)
{
    for (const struct option *option = table; option->name; option++) {
        void *field = field_of(option, values);
        if (is_list(option))
            g_ptr_array_unref(*(GPtrArray **)field);
        else if (option->kind == OPTION_TEXT)
            g_free(*(char **)field);
        else if (option->kind == OPTION_URL)
            url_free(*(struct url **)field);
    }
}

const struct option *options_find(const struct option *table, const char *name)
{
    for (const struct option *option = table; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option;
    return nullptr;
}

static bool set_choice(const char *const *choices, unsigned *field, const char *text,
                       struct caucus_error *error)
{
    for (unsigned i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(choices[i], text) == 0) {
            *field = i;
            return true;
        }
    }
    g_autofree char *known = g_strjoinv(", ", (char **)choices);
    return fail(error, CAUCUS_INVALID, "'%s' is not one of %s", text, known);
}

static bool set_switch(bool *field, const char *text, struct caucus_error *error)
{
    unsigned choice = 0;
    if (!set_choice((const char *const[]){"false", "true", nullptr}, &choice, text, error))
        return false;
    *field = choice;
    return true;
}

static bool set_count(unsigned *field, const char *text, bool zero_allowed,
                      struct caucus_error *error)
{
    guint64 count;
    if (!g_ascii_string_to_unsigned(text, 10, !zero_allowed, G_MAXINT, &count, nullptr))
        return fail(error, CAUCUS_INVALID, "'%s' is not a whole number%s", text,
                    zero_allowed ? "" : " above zero");
    *field = (unsigned)count;
    return true;
}

static bool set_seconds(double *field, const char *text, bool zero_allowed,
                        struct caucus_error *error)
{
    char *end;
    double seconds = g_ascii_strtod(text, &end);
    if (end == text || *end || !isfinite(seconds) || seconds < 0 || (seconds == 0 && !zero_allowed))
        return fail(error, CAUCUS_INVALID, "'%s' is not a number of seconds%s, such as 0.5 or 15",
                    text, zero_allowed ? "" : " above zero");
    *field = seconds;
    return true;
}

static bool set_url(const char *const *schemes, struct url **field, const char *text,
                    struct caucus_error *error)
{
    struct url *url = url_parse(text, schemes, error);
    if (!url)
        return false;
    url_free(*field);
    *field = url;
    return true;
}

static bool set_field(const struct option *option, void *field, const char *text,
                      struct caucus_error *error)
{
    g_autofree char *word = g_strstrip(g_strdup(text));
    switch (option->kind) {
    case OPTION_SWITCH: return set_switch(field, word, error);
    case OPTION_NUMBER: return set_count(field, word, true, error);
    case OPTION_COUNT: return set_count(field, word, false, error);
    case OPTION_SECONDS: return set_seconds(field, word, true, error);
    case OPTION_PERIOD: return set_seconds(field, word, false, error);
    case OPTION_CHOICE: return set_choice(option->choices, field, word, error);
    case OPTION_URL: return set_url(option->choices, field, word, error);
    case OPTION_TEXT:
        g_free(*(char **)field);
        *(char **)field = g_strdup(text);
        return true;
    case OPTION_PAIRS:
        if (!strchr(text, '=') || *text == '=' || !g_utf8_validate(text, -1, nullptr))
            return fail(error, CAUCUS_INVALID, "expected KEY=VALUE, in UTF-8");
        break;
    case OPTION_LIST: break;
    }
    g_ptr_array_add(*(GPtrArray **)field, g_strdup(text));
    return true;
}

bool option_set(const struct option *option, void *values, const char *text, const char *source,
                struct caucus_error *error)
{
    struct caucus_error why = {.message = "the value is empty"};
    if (*text && set_field(option, field_of(option, values), text, &why))
        return true;
    return fail(error, CAUCUS_INVALID, "%s: %s", source, why.message);
}

bool option_read_environment(const struct option *option, void *values, struct caucus_error *error)
{
    const char *raw = option->variable ? g_getenv(option->variable) : nullptr;
    /* Files of variables often leave a carriage return or a newline at the end. */
    g_autofree char *text = g_strstrip(g_strdup(raw ? raw : ""));
    return !*text || option_set(option, values, text, option->variable, error);
}
