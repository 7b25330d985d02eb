/* ballot.h: from what `choose` returned to a vote, and from the intake's reply to its meaning.
 * Pure. */
#pragma once

#include "core/script.h"

/* The marks of voting.ABSTAIN and voting.unchecked. */
#define TAG_ABSTAIN "abstain"
#define TAG_UNCHECKED "unchecked"

/* The vote_data, as text for the caller to free, for an option id or a table. nullptr if it is
 * neither, or names an option that `options` lacks. A nullptr `options` allows any. */
char *ballot_from_choice(const json_t *choice, const json_t *options, struct caucus_error *error);
/* The same for a call of choose that was given `info` and did not fail. `*ballot` is nullptr for an
 * abstention. */
bool ballot_from_result(const struct call_result *result, const json_t *info, char **ballot,
                        struct caucus_error *error);

struct vote_id {
    char text[sizeof "123e4567-e89b-42d3-a456-426614174000"];
};

struct vote_id vote_id_new();
/* Appends the body of POST /submit-vote. */
void vote_write(GString *out, const char *vote_id, const char *task_id, const char *voter,
                const char *ballot);

enum verdict {
    VERDICT_QUALIFIED,
    VERDICT_DISQUALIFIED,
    VERDICT_DUPLICATE,
    VERDICT_NOT_A_VOTER, /* it may still win */
    VERDICT_BROKEN_TASK,
    VERDICT_NOT_ACTIVE, /* too early, or too late */
    VERDICT_OUTAGE,     /* also a wrong URL or token, which someone will mend */
    VERDICT_UNKNOWN,    /* it may pass, or never */
};

/* `body` is nullptr if the reply was not JSON. */
enum verdict verdict_of(int status, const json_t *body);
