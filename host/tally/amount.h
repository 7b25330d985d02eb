/* amount.h: weights and scores as whole billionths, so that 0.1 + 0.2 ties with 0.3 and no sum
 * depends on the order of the ballots. */
#pragma once

#include <jansson.h>

/* Holds the largest product that a count makes, of MAX_TOTAL_WEIGHT and MAX_SCORE. */
typedef __int128 amount;

constexpr amount AMOUNT_ONE = 1'000'000'000;
constexpr double MAX_TOTAL_WEIGHT = 1e12;
constexpr double MAX_SCORE = 1e6;

/* `number`, at most MAX_TOTAL_WEIGHT in size, to nine decimal places and fifteen digits. */
amount amount_of(double number);
/* `value` / `one`, as an integer if it is whole. */
json_t *amount_to_json(amount value, amount one);
/* NAN fails every check of a range, so a value that is no number needs no check of its own. */
double number_or_nan(const json_t *value);
