/* ballot_file.h: ballots from the text of a file: PrefLib, a saved report, or a JSON list. */
#pragma once

#include "tally/ballots.h"

/* Zero it, and set `ballots`. The caller ends the rest with json_decref, also after a failure. */
struct ballot_file {
    struct ballots *ballots;
    json_t *labels; /* optional: from option ids to their names */
    json_t *seats;  /* optional: what a report's task asked for */
};

/* Both need an `error`, whose message names the line or the ballot. */
bool ballot_file_read_preflib(struct ballot_file *file, const char *text,
                              struct caucus_error *error);
/* `document` is a report or a bundle, with its options and weights; or a list of ballots. */
bool ballot_file_read_json(struct ballot_file *file, json_t *document, struct caucus_error *error);
