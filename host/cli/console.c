#include "cli/console.h"

#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/json.h"
#include "core/log.h"
#include "core/text.h"

const struct option console_options[] = {
    {"log-format", OPTION_CHOICE, offsetof(struct console, log_format), "FORMAT",
     "How to write the log", .initial = "text",
     .choices = (const char *const[]){"text", "json", nullptr}},
    {},
};

bool console_has_colour(FILE *stream)
{
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(fileno(stream)) && (!refusal || !*refusal) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void console_append_lines(GString *out, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        if (line != lines)
            g_string_append(out, **line == '\t' ? "\n      " : "\n    ");
        text_append_printable(out, *line + (**line == '\t'));
    }
}

/* To the millisecond, and marked as UTC. */
static void append_time(GString *out)
{
    struct timestamp now = clock_format(clock_wall());
    g_string_append_len(out, now.text, (gssize)strlen(now.text) - 3);
    g_string_append_c(out, 'Z');
}

static void format_text(GString *line, const struct caucus_log_record *record)
{
    static const char *const colours[] = {"\033[2m", "\033[32m", "\033[33m", "\033[1;31m"};
    bool colour = console_has_colour(stderr);
    append_time(line);
    g_string_append_printf(line, " %s%-5s%s ", colour ? colours[record->level] : "",
                           log_level_names[record->level], colour ? "\033[0m" : "");
    if (record->agent)
        g_string_append_printf(line, "[%s] ", record->agent);
    text_append_printable(line, record->message);
    if (record->traceback) {
        g_string_append(line, "\n    ");
        console_append_lines(line, record->traceback);
    }
}

static void append_field(GString *line, const char *name, const char *text)
{
    if (!text)
        return;
    json_auto_t *value = json_lossy_string(text);
    g_string_append_printf(line, ",\"%s\":", name);
    json_write(line, value);
}

static void format_json(GString *line, const struct caucus_log_record *record)
{
    g_string_append(line, "{\"time\":\"");
    append_time(line);
    g_string_append_c(line, '"');
    append_field(line, "level", log_level_names[record->level]);
    append_field(line, "agent", record->agent);
    append_field(line, "message", record->message);
    append_field(line, "traceback", record->traceback);
    g_string_append_c(line, '}');
}

/* A reader that has gone away is no reason to stop voting. */
static void write_now(FILE *stream, const char *text, size_t length)
{
    fwrite(text, 1, length, stream);
    fflush(stream);
}

static void on_log(void *context, const struct caucus_log_record *record)
{
    const struct console *console = context;
    g_autoptr(GString) line = g_string_sized_new(200);
    if (console->log_format == LOG_JSON)
        format_json(line, record);
    else
        format_text(line, record);
    g_string_append_c(line, '\n');
    write_now(stderr, line->str, line->len);
}

static void on_output(void *context, const char *, const char *text, size_t length)
{
    const struct console *console = context;
    g_autofree char *valid = console->only_utf8 ? g_utf8_make_valid(text, (gssize)length) : nullptr;
    write_now(console->output, valid ? valid : text, valid ? strlen(valid) : length);
}

static void on_event(void *context, const struct caucus_event *event)
{
    const struct console *console = context;
    console->event(console->context, event);
}

struct caucus_callbacks console_callbacks(struct console *console)
{
    return (struct caucus_callbacks){on_log, on_output, console->event ? on_event : nullptr,
                                     .context = console};
}
