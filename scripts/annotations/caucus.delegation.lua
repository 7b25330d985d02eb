---@meta caucus.delegation
-- Handing tasks to other agents' queues. See docs/delegation.md.

local delegation = {}

---The envelope of a task. Another sender's may have further fields, or lack these.
---@class delegation.Task
---@field content string The payload, as it was sent.
---@field agent string The queue.
---@field tenant_identifier string
---@field conversation_id string
---@field message_id string|integer
---@field traceparent? string

---@class delegation.CallOptions
---@field timeout? number For each sending. By default 300 seconds.
---@field retries? integer How often to send again after a failure.
---@field resend? integer How often to send again after a timeout.
---@field breaker? integer Failures in a row after which calls to the queue fail at once.
---@field cooldown? number Seconds until the breaker lets one call through. By default 30.
---@field tenant? string
---@field conversation? string
---@field traceparent? string

---Waits for the result of `on_task`; `json.null` if that returned nothing.
---@param queue string Such as `"agent." .. id`.
---@param payload? any Anything that can be JSON.
---@param options? delegation.CallOptions
---@return any result
---@return string? message
---@return caucus.Code? code
function delegation.call(queue, payload, options) end

---@class delegation.FanOutOptions: delegation.CallOptions
---@field payload? any For each task that has none of its own.
---@field policy? "all"|"any"|"majority"
---@field threshold? number The share that a majority must exceed. By default 0.5.
---@field partial? boolean Return the outcome even if the policy is not met.

---@class delegation.Reply
---@field queue string
---@field status "success"|"error"|"pending"
---@field result any
---@field message? string
---@field code? caucus.Code

---@class delegation.Outcome
---@field met boolean
---@field succeeded integer
---@field replies delegation.Reply[] One for each task, in order.

---Sends all the tasks, and waits until enough have succeeded, or no longer can.
---@param tasks (string|{ queue: string, payload: any })[]
---@param options? delegation.FanOutOptions
---@return delegation.Outcome? outcome
---@return string? message
---@return caucus.Code? code
function delegation.fan_out(tasks, options) end

---@class delegation.ServeOptions
---@field queue? string By default `agent.ID`.
---@field concurrency? integer Tasks at once. By default 1.

---At the top level: says how `on_task` takes its tasks.
---@param options delegation.ServeOptions
function delegation.serve(options) end

return delegation
