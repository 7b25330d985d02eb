---@meta _
-- The functions that a script may define for the host to call. See docs/lua.md.

---Called once for each invitation. If it raises or returns nothing, no vote is sent, and the
---invitation is offered again later.
---@param info voting.Info
---@param custom table The invitation's `custom_data`; `{}` if it has none.
---@return voting.Choice? choice
---@return string? problem With `nil`, the reason for the log.
function choose(info, custom) end

---Called when the agent's vote has settled.
---@param task_id string
---@param outcome voting.Outcome
function on_vote(task_id, outcome) end

---Called when a task that the agent was invited to, won or watches is complete. It has no time
---limit, and is called again if it fails or is cut short.
---@param task_id string
---@param report voting.Report
---@param attempt integer 1 for the first call.
function on_result(task_id, report, attempt) end

---Called for each prompt that arrives over NATS. See docs/fabric.md.
---@param prompt fabric.Prompt
---@param reply fabric.Reply
---@return string? text The last chunk of the reply.
function on_prompt(prompt, reply) end

---Called when a version of the script starts. It may run for as long as that version does.
---@param reason "start"|"reload"
function on_start(reason) end

---Called when a version of the script is replaced, or the agent stops.
---@param reason "stop"|"reload"
function on_stop(reason) end

---Called for each event in the agent's mailbox, one at a time.
---@param event events.Event
---@return any answer For `events.ask`.
---@return string? problem With `nil`, why it failed.
function on_event(event) end

---Called at the start of each round of a deliberation. See docs/deliberation.md.
---@param context deliberation.Context
---@return string|deliberation.Proposal|nil proposal
---@return string? problem With `nil`, the reason for the log and the orchestrator.
function propose(context) end

---Called with the other agents' proposals, in `context.candidates`. `{}` takes no part.
---@param context deliberation.Context
---@return table<string, number|deliberation.Evaluation>? weights By candidate id.
---@return string? problem With `nil`, the reason for the log and the orchestrator.
function evaluate(context) end

---Called for each delegated task.
---@param payload any
---@param task delegation.Task
---@return any result
---@return string? problem With `nil`, why it failed.
function on_task(payload, task) end

---A task from the Redis queue. See docs/python-sdk.md.
---@class caucus.QueueTask
---@field task_id string|integer
---@field job_data table
---@field output_ptr table
---@field task_metadata table

---@class caucus.QueueResult
---@field job_output? table
---@field job_output_metadata? table
---@field job_output_trace_data? table
---@field is_error? boolean
---@field error_data? table

---Called for each task from the Redis queue.
---@param task caucus.QueueTask
---@return table[]? tasks For `on_data`; nothing drops the task.
---@return string? problem
function on_preprocess(task) end

---Called for each task that `on_preprocess` returns, or without that, for each from the queue.
---@param task caucus.QueueTask
---@return caucus.QueueResult? result
---@return string? problem
function on_data(task) end
