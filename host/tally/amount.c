#include "tally/amount.h"

#include <math.h>

/* A double keeps fifteen decimal digits. Any further ones are not those that were written. */
amount amount_of(double number)
{
    long step = 1;
    double scale = (double)AMOUNT_ONE;
    while (fabs(number) * scale > 1e15) {
        step *= 10;
        scale /= 10;
    }
    return (amount)llround(number * scale) * step;
}

json_t *amount_to_json(amount value, amount one)
{
    if (value % one == 0)
        return json_integer((json_int_t)(value / one));
    return json_real((double)((long double)value / (long double)one));
}

double number_or_nan(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}
