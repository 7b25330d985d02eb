#include "net/outage.h"

void outage_begin(struct outage *outage, const struct caucus_error *error)
{
    g_strlcpy(outage->cause, error->message, sizeof outage->cause);
    if (outage->denied)
        g_hash_table_remove_all(outage->denied);
    /* These will not pass by themselves, so they are news even during an outage. */
    bool needs_help = error->code == CAUCUS_DENIED || error->code == CAUCUS_TLS;
    if (outage->logged != CAUCUS_OK && (!needs_help || outage->logged == error->code))
        return;
    outage->logged = error->code;
    log_write(outage->log, needs_help ? CAUCUS_ERROR : CAUCUS_WARN, nullptr,
              "%s at %s is unavailable: %s; retrying", outage->name, outage->url->text,
              error->message);
}

void outage_end_at(struct outage *outage, const char *address)
{
    if (outage->logged != CAUCUS_OK)
        log_write(outage->log, CAUCUS_INFO, nullptr, "connected to %s at %s", outage->name,
                  address);
    outage->logged = CAUCUS_OK;
    *outage->cause = '\0';
}

void outage_end(struct outage *outage)
{
    outage_end_at(outage, outage->url->text);
}

void outage_note_refusal(struct outage *outage, const char *action, const char *channel,
                         const char *cause)
{
    if (outage->denied && g_str_equal(action, "subscribe"))
        g_hash_table_add(outage->denied, g_strdup(channel));
    if (log_quota_allows(&outage->refusals))
        log_write(outage->log, CAUCUS_ERROR, nullptr, "%s at %s refused to %s to %s: %s",
                  outage->name, outage->url->text, action, channel, cause);
}

void outage_describe(const struct outage *outage, struct survey *survey, bool ready, bool essential)
{
    const char *problem = *outage->cause ? outage->cause : "not subscribed yet";
    if (ready && outage->denied && g_hash_table_size(outage->denied) > 0) {
        problem = "the server denies a subscription";
        ready = false;
    }
    survey_connection(survey, &(struct link_state){outage->name, outage->url->text,
                                                   ready ? nullptr : problem, essential});
}
