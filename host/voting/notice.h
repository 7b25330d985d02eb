/* notice.h: what a message on a bus says. Pure. */
#pragma once

#include <jansson.h>

#include "caucus.h"

enum notice_kind { NOTICE_OTHER, NOTICE_INVITATION, NOTICE_RESULT };

/* Borrows from the message. */
struct notice {
    enum notice_kind kind;
    const char *task_id;
    json_t *info;   /* of an invitation */
    json_t *custom; /* nullptr if it has none */
};

/* Fails only for a message that claims to be ours and is malformed. */
bool notice_read(json_t *message, struct notice *notice, struct caucus_error *error);
/* The message that invites to the stored subject spec `info`. `custom` may be nullptr. */
json_t *notice_make_invitation(json_t *info, json_t *custom);
