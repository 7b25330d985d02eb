/* rule.h: the counting rules, and what each asks of a ballot. */
#pragma once

#include "caucus.h"

/* The keys of vote_data that can hold a choice. */
enum field { FIELD_NONE, FIELD_SELECTED, FIELD_RANKING, FIELD_APPROVED, FIELD_SCORES };

enum { FIELDS_PER_RULE = 2 };

struct count;

struct rule {
    const char *name;
    void (*count)(struct count *count);
    enum field fields[FIELDS_PER_RULE]; /* it reads the first of these that a ballot has */
    bool adds_points;                   /* so its time is linear, and options can be many */
    bool fills_seats;
};

/* nullptr if there is none, with a message that lists them. */
const struct rule *rule_find(const char *name, struct caucus_error *error);
bool rule_reads(const struct rule *rule, enum field field);
bool rule_check_options(const struct rule *rule, size_t options, struct caucus_error *error);
bool rule_check_seats(const struct rule *rule, double seats, struct caucus_error *error);
/* nullptr for FIELD_NONE. */
const char *field_name(enum field field);
