/* option.h: a setting described once, for its flag, its variable, its help and its value.
 * A table of options ends with a zeroed entry, and fills a struct through offsets. */
#pragma once

#include <glib.h>

#include "caucus.h"

/* Each kind names the type of its field. */
enum option_kind {
    OPTION_SWITCH,  /* bool */
    OPTION_TEXT,    /* char *, nullptr until set */
    OPTION_LIST,    /* GPtrArray * of char *, never nullptr; the flag may be repeated */
    OPTION_PAIRS,   /* the same, each KEY=VALUE */
    OPTION_NUMBER,  /* unsigned, zero or more */
    OPTION_COUNT,   /* unsigned, above zero */
    OPTION_SECONDS, /* double, zero or more */
    OPTION_PERIOD,  /* double, above zero */
    OPTION_CHOICE,  /* unsigned: an index into `choices` */
    OPTION_URL,     /* struct url *, nullptr until set; `choices` are its schemes */
};

struct option {
    const char *name; /* the flag, without dashes */
    enum option_kind kind;
    size_t offset;
    const char *value_name; /* for help, such as "DIR" */
    const char *help;
    const char *initial;  /* the default, spelt as a user would */
    const char *variable; /* in the environment */
    const char *const *choices;
    bool secret;     /* has no flag, since other users can read a command line */
    unsigned groups; /* for a table that several commands share parts of */
};

/* Gives each field of a zeroed `values` its default; options_clear frees them again. */
void options_init(const struct option *table, void *values);
void options_clear(const struct option *table, void *values);

/* nullptr if there is none. */
const struct option *options_find(const struct option *table, const char *name);
/* A failure's message starts with `source`, the name under which the user gave the value. */
bool option_set(const struct option *option, void *values, const char *text, const char *source,
                struct caucus_error *error);
/* Sets the option from its variable, unless that is unset or empty. */
bool option_read_environment(const struct option *option, void *values, struct caucus_error *error);
