/* summary.h: a report in brief, to show. */
#pragma once

#include <jansson.h>

/* {title, outcome, caption, bars}, where the bars, each {label, value, won}, are the winners and
 * the leading options: by the rule's own tally, or else by first choices. There is no caption if it
 * has neither. It shares nothing with `report`, which may be anything. The caller owns it. */
json_t *report_summary(const json_t *report);
/* {title} of a stored subject spec, in the same way. */
json_t *subject_summary(const json_t *subject);
