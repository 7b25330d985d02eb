/* catch_up.h: asks the service for what an account's voters may have missed: tasks that are open,
 * and tasks that ended while a voter was not listening. One lookup serves them all. */
#pragma once

#include "voting/voter.h"

struct catch_up *catch_up_new(struct account *account);
void catch_up_free(struct catch_up *catch_up);

/* Looks now, and again a little later, since a task is invited before it is started. */
void catch_up_soon(struct catch_up *catch_up);
/* Journals that the voter has missed nothing up to now, if that is so. */
void catch_up_note_heard(struct catch_up *catch_up, struct voter *voter);
