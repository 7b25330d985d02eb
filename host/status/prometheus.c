#include "status/prometheus.h"

#include "core/json.h"

/* `label` may be nullptr. */
static void write_sample(GString *out, const char *name, const char *suffix, const char *label,
                         const char *which, const json_t *value)
{
    g_string_append_printf(out, "%s%s", name, suffix);
    if (label) {
        g_autoptr(GString) escaped = g_string_new(which);
        g_string_replace(escaped, "\\", "\\\\", 0);
        g_string_replace(escaped, "\"", "\\\"", 0);
        g_string_replace(escaped, "\n", "\\n", 0);
        g_string_append_printf(out, "{%s=\"%s\"}", label, escaped->str);
    }
    g_string_append_c(out, ' ');
    json_write(out, value);
    g_string_append_c(out, '\n');
}

static void write_family(GString *out, const char *name, const json_t *family)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, json_text_at(family, "help"),
                           name, json_text_at(family, "type"));
    const char *key;
    json_t *value, *buckets = json_object_get(family, "buckets");
    json_object_foreach(json_object_get(family, "values"), key, value)
        write_sample(out, name, "", json_text_at(family, "label"), key, value);
    if (!buckets)
        return;
    json_object_foreach(buckets, key, value)
        write_sample(out, name, "_bucket", "le", key, value);
    write_sample(out, name, "_sum", nullptr, nullptr, json_object_get(family, "sum"));
    write_sample(out, name, "_count", nullptr, nullptr, json_object_get(buckets, "+Inf"));
}

GString *prometheus_text(const struct survey *survey)
{
    GString *out = g_string_new(nullptr);
    const char *name;
    json_t *family;
    json_object_foreach(survey->metrics, name, family)
        write_family(out, name, family);
    return out;
}
