/* report_view.h: reports and counts, for people. Text from outside cannot drive the terminal. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* The title, who voted for whom, the tally and the winners. Any service's report will do. */
void report_append(GString *out, const json_t *report, bool colour);
/* `tally`, from option to number, as bars, and then `winners`, a list. `labels` is from option to
 * name. All but `winners` may be nullptr. */
void report_append_count(GString *out, const json_t *tally, const json_t *winners,
                         const json_t *labels, bool colour);
/* Of a report or a bundle, brief or whole. */
size_t report_vote_count(const json_t *report);
