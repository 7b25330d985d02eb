/* backoff.h: how long to wait before trying again. */
#pragma once

/* In seconds. The wait doubles from `first` up to `most`. */
struct backoff {
    double first, most;
};

/* For requests and reconnects. */
constexpr struct backoff BACKOFF_NETWORK = {0.02, 5};
/* For a script's handler, whose fix usually comes as a reload. */
constexpr struct backoff BACKOFF_HANDLER = {2, 300};

/* The wait after `failures` (1 or more) failures in a row: between half of the step and all of it,
 * so that clients which failed together do not return together. */
double backoff_delay(struct backoff backoff, unsigned failures);
