#include "core/clock.h"

#include <math.h>
#include <time.h>

#include <glib.h>

double clock_steady()
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

double clock_thread_cpu()
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

double clock_wall()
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

/* GLib wants the time of day down to the second. The caller frees the result. */
static char *completed(const char *text)
{
    enum { DATE = sizeof "2027-03-01" - 1, TO_THE_MINUTE = sizeof "2027-03-01T09:05" - 1 };
    g_autofree char *bare = g_strstrip(g_ascii_strup(text, -1));
    GString *time = g_string_new(bare);
    if (time->len == DATE)
        g_string_append(time, "T00:00");
    if (time->len >= TO_THE_MINUTE && time->str[TO_THE_MINUTE - 3] == ':' &&
        time->str[TO_THE_MINUTE] != ':')
        g_string_insert(time, TO_THE_MINUTE, ":00");
    return g_string_free(time, FALSE);
}

bool clock_parse(const char *text, double *wall)
{
    g_autofree char *whole = completed(text);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) parsed = g_date_time_new_from_iso8601(whole, utc);
    if (!parsed)
        return false;
    *wall = (double)g_date_time_to_unix(parsed) +
            (double)g_date_time_get_microsecond(parsed) / G_USEC_PER_SEC;
    return true;
}
