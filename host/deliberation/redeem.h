/* redeem.h: what the command needs to know before it calls caucus_redeem. */
#pragma once

#include "caucus.h"

enum invite_kind { INVITE_AGENT, INVITE_OPERATOR };

/* Reads the code's audience, without verifying it. A message never quotes the code. */
bool invite_classify(const char *code, enum invite_kind *kind, struct caucus_error *error);
/* The orchestrator that a value of NSED_ENV stands for. nullptr for all but the local ones, and for
 * nullptr: a secret goes to no remote server that the user has not named. */
const char *invite_local_url(const char *environment);
