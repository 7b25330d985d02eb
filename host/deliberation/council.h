/* council.h: a whole deliberation among agents of one worker, in the orchestrator's place.
 *
 * A round's record is {round, proposals, skipped, failures}, and if it has a winner also {winner,
 * tied, convergence_score}. A proposal's is {agent_id, proposal, aggregated_score, evaluations:
 * [{evaluator_agent_id, evaluation}]}; a skip's is {agent_id, action}, a failure's adds error. */
#pragma once

#include "core/agent.h"

enum { MAX_COUNCIL_AGENTS = 26, MAX_COUNCIL_ROUNDS = 100 };

struct council_plan {
    GPtrArray *agents; /* started; 2 to MAX_COUNCIL_AGENTS. Borrowed until council_free. */
    const char *task;  /* UTF-8 */
    unsigned rounds;   /* at most */
    /* `last` if the council has ended with it. The record is borrowed. */
    void (*on_round)(void *context, json_t *record, bool last);
    void *context;
};

struct council;

/* Begins the first round. It ends early, with no last round, if an agent stops. */
struct council *council_new(const struct council_plan *plan);
/* {job_id, task_description, total_rounds, rounds_completed, converged, rounds}, and if any round
 * had a winner, the last one's best_proposal_content, _score and _author. Borrowed. */
const json_t *council_report(const struct council *council);
/* After its agents have been freed. Accepts nullptr. */
void council_free(struct council *council);
