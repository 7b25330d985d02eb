---@meta voting
-- Invitations, ballots, tasks and results. See docs/lua.md.

---What is being voted on. A service need only send the first two fields.
---@class voting.Info
---@field social_task_id string
---@field voting_options_map table<string, any> From each option's id to its label.
---@field voting_option_metadata_map? table<string, any> From an option's id to facts about it.
---@field topic_title? string
---@field topic_description? string
---@field supported_protocols? string[]

---A vote's `vote_data`: any object that the task's rule understands.
---@class voting.Ballot
---@field selected_option? string
---@field ranking? (string|string[])[] Best first; an inner list holds options that are level.
---@field [string] any

---`voting.ABSTAIN`, or what `voting.unchecked` returns.
---@class voting.Mark: userdata

---@alias voting.Choice string|voting.Ballot|voting.Mark

---@class voting.Outcome
---@field status "qualified"|"disqualified"|"duplicate"|"refused"|"abstained"
---@field message string

---@class voting.Vote
---@field vote_id string
---@field social_task_id string
---@field submitter_subject_id string
---@field vote_data voting.Ballot
---@field submission_time string
---@field qualified boolean

---A task as the service stores it.
---@class voting.Task
---@field social_task_id string
---@field created_by_subject_id string
---@field org_ids string[] The voters of a private task.
---@field social_task_access_type "private"|"public"
---@field goal_data table
---@field social_task_properties table
---@field status? "scheduled"|"started"|"complete"
---@field [string] any

---@class voting.Report
---@field winners string[] Option ids; possibly none, possibly several.
---@field votes voting.Vote[] The qualified ones.
---@field task voting.Task
---@field subject_spec voting.Info
---@field evaluation_spec table
---@field post_award_payload table
---@field dsl_outputs table<string, table> What each hook returned.
---@field evaluated_at string

---@class voting.Bundle
---@field task voting.Task
---@field subject_spec voting.Info
---@field evaluation_input table
---@field votes voting.Vote[] Disqualified ones too.

---A task as it is sent to the service.
---@class voting.Payload
---@field social_task table
---@field subject_spec table
---@field evaluation_spec table

---@class (exact) voting.WaitOptions
---@field timeout? number Seconds.

---@class (exact) voting.CreateOptions
---@field timeout? number Seconds; 30 by default.
---@field idempotency_key? string Lets the request be repeated, with a service that honours it.

---@class (exact) voting.ElectOptions: voting.CreateOptions
---@field peers string[] The voters.
---@field options? string[]|table<string, any> Ids, or a map from id to label; by default the peers.
---@field metadata? table<string, any> From an option's id to facts about it.
---@field title? string
---@field description? string
---@field goal? table
---@field properties? table
---@field rule? string Counts the votes; `plurality-count` by default.
---@field check? string Qualifies each vote; a stock rule's own, or else `vote-option-is-valid`.
---@field tie_breaker? string `earliest-vote-wins` by default.
---@field post_award? string `announce-coordinator` by default.
---@field deadline? number|string Seconds after the start, or an ISO 8601 time, at which to count.
---@field quorum? integer Votes needed for a result; with no deadline, enough to count.
---@field seats? integer Winners wanted; 1 by default.
---@field creator? string This agent by default. Those who name one creator share idempotency keys.

---@class voting
local voting = {}

---The agent's id.
---@type string
voting.subject_id = ""

---Return it from `choose` to send no vote.
---@type voting.Mark
voting.ABSTAIN = nil

---@param info voting.Info
---@return string[] ids Sorted by their bytes.
---@nodiscard
function voting.options(info) end

---Whether this agent is among the winners.
---@param report voting.Report
---@return boolean
---@nodiscard
function voting.won(report) end

---Lets the ballot that `choose` returns name an option that is not on offer.
---@param ballot string|voting.Ballot
---@return voting.Mark
---@nodiscard
function voting.unchecked(ballot) end

---Creates a private election among `plan.peers`, starting now.
---@param plan voting.ElectOptions
---@return string? task_id
---@return string? message
---@return caucus.Code? code
function voting.elect(plan) end

---Creates a task. With the code `"maybe_created"`, it may exist all the same.
---@param payload voting.Payload
---@param options? voting.CreateOptions
---@return string? task_id
---@return string? message
---@return caucus.Code? code
function voting.create_task(payload, options) end

---Asks how the service would store a task, without creating it.
---@param payload voting.Payload
---@param options? voting.WaitOptions
---@return {social_task: table, subject_spec: table, evaluation_spec: table}? parsed
---@return string? message
---@return caucus.Code? code
function voting.parse_task(payload, options) end

---Votes without an invitation, and waits until the vote has settled.
---@param task_id string
---@param ballot string|voting.Ballot
---@param options? voting.WaitOptions
---@return voting.Outcome? outcome
---@return string? message
---@return caucus.Code? code
function voting.submit_vote(task_id, ballot, options) end

---@param task_id string
---@param options? voting.WaitOptions
---@return "scheduled"|"started"|"complete"|nil status
---@return string? message
---@return caucus.Code? code
function voting.get_status(task_id, options) end

---@param task_id string
---@param options? voting.WaitOptions
---@return voting.Report? report Until the task is complete, `{}` or whatever its creator put there.
---@return string? message
---@return caucus.Code? code
function voting.get_report(task_id, options) end

---@param task_id string
---@param options? voting.WaitOptions
---@return voting.Bundle? bundle
---@return string? message
---@return caucus.Code? code
function voting.get_bundle(task_id, options) end

---Waits until the task is complete.
---@param task_id string
---@param options? voting.WaitOptions
---@return voting.Report? report
---@return string? message
---@return caucus.Code? code
function voting.wait_for_result(task_id, options) end

---Has `on_result` called when the task is complete, even after a restart.
---@param task_id string
---@return boolean? watching False if `on_result` has had this task already.
---@return string? message
---@return caucus.Code? code
function voting.watch(task_id) end

---@alias voting.Rule
---| "plurality"
---| "approval"
---| "score"
---| "borda"
---| "instant-runoff"
---| "copeland"
---| "minimax"
---| "schulze"
---| "ranked-pairs"
---| "stv"

---@class voting.TallyOptions
---@field options? string[]|table<string, any> Ids, or a table with them as keys.
---@field seats? integer For "stv".
---@field weights? table<string|integer, number> By voter, or by a ballot's position. 1 if absent.
---@field skip_spoiled? boolean List spoiled ballots, and do not raise. Needs `options`.

---@class voting.Round
---@field tally table<string, number>
---@field elected? string[]
---@field eliminated? string[]
---@field transferred? string[]
---@field tied? string[]

---@class voting.Tally: rules.Count
---@field tally table<string, number>
---@field rule voting.Rule
---@field seats integer
---@field total number The weight of the ballots counted.
---@field exhaustive boolean False if there were too many ties to try every order.
---@field spoiled? {ballot: integer, reason: string}[]
---@field rounds? voting.Round[]
---@field tied? string[] The winners of a runoff that depend on how its ties fall.
---@field quota? number
---@field margins? table<string, table<string, number>>
---@field paths? table<string, table<string, number>>
---@field locked? string[][]

---Counts ballots. A large count waits, where it can. See docs/counting.md.
---@param rule voting.Rule
---@param ballots (string|(string|string[])[]|voting.Ballot|voting.Vote|rules.Vote)[]
---@param options? voting.TallyOptions
---@return voting.Tally result
function voting.tally(rule, ballots, options) end

return voting
