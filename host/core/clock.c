#include "core/clock.h"

#include <math.h>
#include <time.h>

#include <glib.h>

double clock_steady(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

double clock_wall(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

struct timestamp clock_format(double wall)
{
    long long micros = llround(fmax(wall, 0) * G_USEC_PER_SEC);
    time_t seconds = (time_t)(micros / G_USEC_PER_SEC);
    struct tm utc;
    gmtime_r(&seconds, &utc);

    struct timestamp stamp;
    size_t length = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", &utc);
    g_snprintf(stamp.text + length, sizeof stamp.text - length, ".%06lld", micros % G_USEC_PER_SEC);
    return stamp;
}

bool clock_parse(const char *text, double *wall)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) parsed = g_date_time_new_from_iso8601(text, utc);
    if (!parsed)
        return false;
    *wall = (double)g_date_time_to_unix(parsed) +
            (double)g_date_time_get_microsecond(parsed) / G_USEC_PER_SEC;
    return true;
}
