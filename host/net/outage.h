/* outage.h: logs a server's absence once, with its cause, and its return. */
#pragma once

#include "core/log.h"
#include "core/survey.h"
#include "core/url.h"

/* Set the first three, which are borrowed, and zero the rest. */
struct outage {
    struct log *log;
    const char *name; /* such as "NATS" */
    const struct url *url;
    enum caucus_code logged;
    char cause[200];    /* the latest; empty if there is no outage */
    GHashTable *denied; /* optional: a set that gains each channel refused on this connection */
    struct log_quota refusals;
};

/* The first two may be repeated. */
void outage_begin(struct outage *outage, const struct caucus_error *error);
void outage_end(struct outage *outage);
/* The same, where the server that answered may not be the one in the URL. */
void outage_end_at(struct outage *outage, const char *address);
void outage_note_refusal(struct outage *outage, const char *action, const char *channel,
                         const char *cause);
/* Reports the connection to the status server. */
void outage_describe(const struct outage *outage, struct survey *survey, bool ready,
                     bool essential);
