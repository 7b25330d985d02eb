/* clock.h: time, in seconds, and its spelling on the wire. */
#pragma once

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

/* Never jumps. For durations. */
double clock_steady();
/* The CPU time of the calling thread. */
double clock_thread_cpu();
/* Since 1970. For what is stored or shown. */
double clock_wall();

/* UTC with no zone and six decimals, as in 2027-03-01T09:05:00.000000; sorts as text. */
struct timestamp {
    char text[40];
};
struct timestamp clock_format(double wall);
/* ISO 8601, with a T or a space, and Z, an offset or no zone (UTC). It may stop after the day
 * or the minute. */
bool clock_parse(const char *text, double *wall);
