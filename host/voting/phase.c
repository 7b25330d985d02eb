#include "voting/phase.h"

#include <string.h>

static const char *const names[] = {"rumoured", "watching", "invited", "chosen",
                                    "cast",     "decided",  "done"};

static enum phase at_least(enum phase phase, enum phase least)
{
    return phase < least ? least : phase;
}

enum phase phase_after(enum phase phase, enum news news)
{
    switch (news) {
    case NEWS_HINT: break;
    case NEWS_WATCH: return at_least(phase, PHASE_WATCHING);
    case NEWS_INVITATION: return at_least(phase, PHASE_INVITED);
    case NEWS_BALLOT: return at_least(phase, PHASE_CHOSEN);
    case NEWS_ABSTENTION: return phase == PHASE_INVITED ? PHASE_CAST : phase;
    case NEWS_VOTE_SETTLED: return phase == PHASE_CHOSEN ? PHASE_CAST : phase;
    /* A vote under way settles first, so that on_vote precedes on_result. */
    case NEWS_REPORT: return phase == PHASE_CHOSEN ? phase : at_least(phase, PHASE_DECIDED);
    case NEWS_DELIVERED: return phase == PHASE_DECIDED ? PHASE_DONE : phase;
    case NEWS_HOPELESS: return phase == PHASE_DECIDED ? phase : PHASE_DONE;
    }
    return phase;
}

enum step phase_step(enum phase phase)
{
    switch (phase) {
    case PHASE_RUMOURED:
    case PHASE_WATCHING:
    case PHASE_CAST: return STEP_FOLLOW;
    case PHASE_INVITED: return STEP_CHOOSE;
    case PHASE_CHOSEN: return STEP_SEND_BALLOT;
    case PHASE_DECIDED: return STEP_DELIVER;
    case PHASE_DONE: break;
    }
    return STEP_FORGET;
}

bool phase_step_is_irrevocable(enum phase phase)
{
    enum step step = phase_step(phase);
    return step != STEP_FOLLOW && step != STEP_CHOOSE;
}

enum phase phase_after_restart(enum phase phase)
{
    return phase == PHASE_DECIDED ? PHASE_CAST : phase; /* the report is fetched again */
}

const char *phase_name(enum phase phase)
{
    return names[phase];
}

bool phase_from_name(const char *name, enum phase *phase)
{
    for (enum phase each = PHASE_RUMOURED; name && each <= PHASE_DONE; each++) {
        if (strcmp(names[each], name) == 0) {
            *phase = each;
            return true;
        }
    }
    return false;
}
