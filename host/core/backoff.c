#include "core/backoff.h"

#include <math.h>

#include <glib.h>

double backoff_delay(struct backoff backoff, unsigned failures)
{
    int doublings = (int)CLAMP(failures, 1, 64) - 1;
    return fmin(ldexp(backoff.first, doublings), backoff.most) * g_random_double_range(0.5, 1);
}
