/* phase.h: one agent's part in one election, as a state machine. No I/O, no clock.
 *
 *     rumoured -> watching -> invited -> chosen -> cast -> decided -> done
 *
 * It only moves forward, and may skip phases. */
#pragma once

enum phase {
    PHASE_RUMOURED, /* only a hint on a bus says that the task concerns this agent */
    PHASE_WATCHING, /* it wants the result, and has not been asked to vote */
    PHASE_INVITED,
    PHASE_CHOSEN, /* the ballot is fixed */
    PHASE_CAST,   /* the vote has settled, one way or another */
    PHASE_DECIDED,
    PHASE_DONE,
};

enum news {
    NEWS_HINT,
    NEWS_WATCH,
    NEWS_INVITATION,
    NEWS_BALLOT,
    NEWS_ABSTENTION,
    NEWS_VOTE_SETTLED,
    NEWS_REPORT,
    NEWS_DELIVERED,
    NEWS_HOPELESS, /* the task is broken, missing, endless or someone else's */
};

enum step { STEP_FOLLOW, STEP_CHOOSE, STEP_SEND_BALLOT, STEP_DELIVER, STEP_FORGET };

/* Every election begins as PHASE_RUMOURED. News that does not apply changes nothing. */
enum phase phase_after(enum phase phase, enum news news);
enum step phase_step(enum phase phase);
/* Whether the step must wait until the journal has the phase. */
bool phase_step_is_irrevocable(enum phase phase);
/* Where a new process takes up an election that the journal has in `phase`. */
enum phase phase_after_restart(enum phase phase);

/* As stored in the journal. */
const char *phase_name(enum phase phase);
bool phase_from_name(const char *name, enum phase *phase);
