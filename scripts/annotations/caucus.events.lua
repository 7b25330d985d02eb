---@meta caucus.events
-- Asking, telling and publishing to other agents. See docs/events.md.

local events = {}

---An event as it arrives.
---@class events.Event
---@field type string
---@field name string
---@field sender string
---@field content any
---@field number? integer Its place in this process's history, if it was published.

---An event to send.
---@class events.EventOptions
---@field type? string By default `"generic"`.
---@field name? string
---@field content? any Anything that can be JSON.
---@field sender? string Replaced by the host.
---@field number? integer Replaced by the host.

---@class events.WaitOptions
---@field timeout? number By default 300 seconds.

---Waits for the agent's `on_event`, and returns what that did; `json.null` for nothing.
---@param id string
---@param event events.EventOptions|events.Event
---@param options? events.WaitOptions
---@return any answer
---@return string? message
---@return caucus.Code? code
function events.ask(id, event, options) end

---Puts the event in the agent's mailbox.
---@param id string
---@param event events.EventOptions|events.Event
---@param options? events.WaitOptions
---@return true? sent
---@return string? message
---@return caucus.Code? code
function events.tell(id, event, options) end

---@class events.Receipt
---@field number integer
---@field delivered integer How many agents of this process got it.
---@field failed table<string, string> Those that did not, and why.
---@field unsent? string Why it did not reach NATS.

---Adds the event to the history, and sends it to the subscribers.
---@param event events.EventOptions|events.Event
---@param options? events.WaitOptions
---@return events.Receipt? receipt
---@return string? message
---@return caucus.Code? code
function events.publish(event, options) end

---Waits until the agent has handled what was sent to it so far. With no id, waits until no agent of
---this process has an event left.
---@param id? string
---@param options? events.WaitOptions
---@return true? idle
---@return string? message
---@return caucus.Code? code
function events.wait_idle(id, options) end

---@class events.Subscription
local Subscription = {}

function Subscription:cancel() end

---@class events.SubscribeOptions
---@field type? string
---@field sender? string
---@field own? boolean Also get this agent's own events.

---@param options events.SubscribeOptions
---@return events.Subscription
function events.subscribe(options) end

---@class events.HistoryOptions
---@field type? string
---@field sender? string
---@field after? integer Only events with a higher number.

---@param options? events.HistoryOptions
---@return events.Event[] published Oldest first.
---@nodiscard
function events.history(options) end

---@class events.KeptOptions
---@field type? string
---@field sender? string
---@field remove? boolean Forget those that are returned.

---@param options? events.KeptOptions
---@return events.Event[] kept What the default handler has kept, oldest first.
function events.kept(options) end

---@class events.Transition
---@field to string
---@field action? fun(arguments: any, event: events.Event): any, string?

---@class events.MachineOptions
---@field initial string
---@field states table<string, table<string, string|events.Transition>> Each state's triggers.

---Declares the state machine that triggers drive.
---@param options events.MachineOptions
function events.machine(options) end

---@return string state
---@nodiscard
function events.state() end

---The default `on_event`: fires a trigger, or keeps any other event.
---@param event events.Event
---@return string|true|nil state The new state, after a trigger.
---@return string? problem
function events.handle(event) end

return events
