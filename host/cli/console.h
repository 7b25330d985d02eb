/* console.h: a host's log and output, on stderr and stdout. Safe from any thread. */
#pragma once

#include <stdio.h>

#include "core/option.h"

enum log_format { LOG_TEXT, LOG_JSON };

struct console {
    unsigned log_format;
    FILE *output;   /* for what scripts print; a command whose stdout is data sets stderr */
    bool only_utf8; /* other bytes that scripts print become U+FFFD */
    void (*event)(void *context, const struct caucus_event *event);
    void *context;
};

/* Fills a struct console. */
extern const struct option console_options[];

struct caucus_callbacks console_callbacks(struct console *console);
/* Whether to use colour on `stream`: a terminal, and no NO_COLOR. */
bool console_has_colour(FILE *stream);
/* Appends text that may have several lines, indenting all but the first, so that none can pass for
 * a line of the log. */
void console_append_lines(GString *out, const char *text);
