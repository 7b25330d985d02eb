---@meta caucus.scratchpad
-- An agent's notes on one deliberation, and the tables that `propose` and `evaluate` deal in.

---The orchestrator's AgentContext. Fields that are not listed here arrive too.
---@class deliberation.Context
---@field task_description string
---@field round_number integer From 1.
---@field total_rounds integer
---@field session_id? string The job's id.
---@field phase_budget_remaining_secs number How long this call may take.
---@field candidates { id: string, proposal: deliberation.Proposal }[]
---@field previous_own_proposal? deliberation.Proposal
---@field previous_own_score? number
---@field previous_critiques string[]
---@field previous_round_matrix? string
---@field competitor_summaries string[]
---@field user_injections { message: string, priority: "Normal"|"Urgent" }[]
---@field [string] any

---@class deliberation.Usage
---@field input_tokens integer
---@field output_tokens integer
---@field cached_tokens? integer
---@field reported_cost_usd? number

---@alias deliberation.FinishReason "stop"|"tool_calls"|"max_iterations"

---@class deliberation.Proposal
---@field content? string Needed unless `skipped`.
---@field thought_process? string
---@field final_scratchpad? string
---@field token_usage_stats? deliberation.Usage
---@field finish_reason? deliberation.FinishReason
---@field skipped? boolean

---@class deliberation.Claim
---@field verdict "verified"|"contested"|"unverified"|"wrong"|"unknown"
---@field claim? string An exact quote from the proposal.
---@field claim_id? string
---@field reason? string

---@class deliberation.Disagreement
---@field confidence "high"|"medium"|"low"
---@field proposal_claims? string
---@field evaluator_position? string
---@field claim_id? string

---Each from -100 to 100.
---@class deliberation.Categories
---@field correctness number
---@field completeness number
---@field novelty number
---@field feasibility number
---@field evidence_quality number
---@field conciseness? number

---@class deliberation.Evaluation
---@field score number A weight, on any scale: above 0 for, below 0 against.
---@field justification? string
---@field stance? "strong_agree"|"agree"|"neutral"|"disagree"|"strong_disagree"
---@field is_final_solution? boolean
---@field claim_assessments? deliberation.Claim[]
---@field disagreements? deliberation.Disagreement[]
---@field category_scores? deliberation.Categories
---@field token_usage? deliberation.Usage
---@field finish_reason? deliberation.FinishReason

local scratchpad = {}

---What this agent last wrote for the job; or else `context.scratchpad`, or "".
---@param context deliberation.Context
---@return string text
---@nodiscard
function scratchpad.read(context) end

---Replaces the notes, and waits until they are on disk.
---@param context deliberation.Context
---@param text string
---@return true? ok
---@return string? message
---@return caucus.Code? code
function scratchpad.write(context, text) end

return scratchpad
