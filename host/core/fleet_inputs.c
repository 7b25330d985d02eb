#include "core/fleet_inputs.h"

#include <string.h>

/* A shorter text is part of another by chance. */
enum { SHORTEST_PART = 4 };

struct fleet_inputs {
    GHashTable *variables; /* values, less the space around them, by name */
    GHashTable *files;     /* a set of paths */
};

struct fleet_inputs *fleet_inputs_new()
{
    struct fleet_inputs *inputs = g_new(struct fleet_inputs, 1);
    inputs->variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    inputs->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    return inputs;
}

void fleet_inputs_free(struct fleet_inputs *inputs)
{
    g_hash_table_destroy(inputs->variables);
    g_hash_table_destroy(inputs->files);
    g_free(inputs);
}

void fleet_inputs_note_variable(struct fleet_inputs *inputs, const char *name, const char *value)
{
    /* These go into paths and labels, and every program expects to have them. */
    static const char *const common[] = {"HOME", "HOSTNAME", "LANG", "LOGNAME", "PATH",
                                         "PWD",  "TMPDIR",   "TZ",   "USER",    nullptr};
    if (!g_strv_contains(common, name) && !g_str_has_prefix(name, "XDG_"))
        g_hash_table_insert(inputs->variables, g_strdup(name), g_strstrip(g_strdup(value)));
}

void fleet_inputs_note_file(struct fleet_inputs *inputs, const char *path)
{
    g_hash_table_add(inputs->files, g_strdup(path));
}

void fleet_list_strings(json_t *settings, GPtrArray *strings)
{
    if (json_is_string(settings))
        g_ptr_array_add(strings, (char *)json_string_value(settings));
    for (size_t i = 0; i < json_array_size(settings); i++)
        fleet_list_strings(json_array_get(settings, i), strings);
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at))
        fleet_list_strings(json_object_iter_value(at), strings);
}

static bool is_part(const char *part, const char *whole)
{
    return strnlen(part, SHORTEST_PART) == SHORTEST_PART && strstr(whole, part);
}

static bool went_into(const char *value, const GPtrArray *strings)
{
    for (unsigned i = 0; i < strings->len; i++)
        if (is_part(value, strings->pdata[i]) || is_part(strings->pdata[i], value))
            return true;
    return false;
}

/* Of all the inputs. */
static char *join_texts(const struct fleet_inputs *inputs)
{
    GString *all = g_string_new(nullptr);
    GHashTableIter each;
    g_hash_table_iter_init(&each, inputs->variables);
    for (void *value; g_hash_table_iter_next(&each, nullptr, &value);)
        g_string_append(all, value);
    g_hash_table_iter_init(&each, inputs->files);
    for (void *path; g_hash_table_iter_next(&each, &path, nullptr);) {
        g_autofree char *text = nullptr;
        if (g_file_get_contents(path, &text, nullptr, nullptr))
            g_string_append(all, text);
    }
    return g_string_free(all, FALSE);
}

/* A token that stands in no input was computed, and any variable may have gone into it. */
static bool has_computed_token(const struct fleet_inputs *inputs, const GPtrArray *tokens)
{
    g_autofree char *texts = tokens->len ? join_texts(inputs) : nullptr;
    for (unsigned i = 0; i < tokens->len; i++)
        if (!strstr(texts, tokens->pdata[i]))
            return true;
    return false;
}

void fleet_inputs_conceal(struct fleet_inputs *inputs, json_t *list, struct secrets *secrets)
{
    g_autoptr(GPtrArray) tokens = g_ptr_array_new(), given = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(list); i++) {
        fleet_list_strings(json_object_get(json_array_get(list, i), "token"), tokens);
        fleet_list_strings(json_object_get(json_array_get(list, i), "settings"), given);
    }
    for (unsigned i = 0; i < tokens->len; i++)
        secrets_add_token(secrets, tokens->pdata[i]);
    g_ptr_array_extend(given, tokens, nullptr, nullptr);
    g_autoptr(GHashTable) whole = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < given->len; i++)
        g_hash_table_add(whole, given->pdata[i]);

    g_autoptr(GPtrArray) others = g_ptr_array_new();
    GHashTableIter variables;
    g_hash_table_iter_init(&variables, inputs->variables);
    for (void *name, *value; g_hash_table_iter_next(&variables, &name, &value);) {
        if (g_hash_table_contains(whole, value) || went_into(value, given))
            secrets_add_variable(secrets, name);
        else
            g_ptr_array_add(others, name);
    }
    if (others->len > 0 && has_computed_token(inputs, tokens))
        for (unsigned i = 0; i < others->len; i++)
            secrets_add_variable(secrets, others->pdata[i]);
}
