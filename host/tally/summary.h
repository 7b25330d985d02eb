/* summary.h: a report in brief, to show. */
#pragma once

#include <jansson.h>

/* {title, outcome, caption, bars}, where the bars, each {label, value, won}, are the winners and
 * the options that most ballots put first. It shares nothing with `report`, which may be anything.
 * The caller owns it. */
json_t *report_summary(const json_t *report);
/* {title} of a stored subject spec, in the same way. */
json_t *subject_summary(const json_t *subject);
