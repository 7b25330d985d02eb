---@meta caucus.fabric
-- Prompts between agents on NATS. See docs/fabric.md and docs/tracing.md.

---@class fabric.Attachment
---@field filename string
---@field content string Any bytes.

---@class fabric.Agent
---@field address string
---@field kind string
---@field owner string
---@field name? string
---@field session? string
---@field description string
---@field identity? string The agent id that it claims.
---@field verified boolean Whether its registration is signed by that id.
---@field max_payload? integer
---@field attachments_ok boolean
---@field signature_required boolean
---@field instances integer

---@class fabric.Sender
---@field trust "absent"|"claimed"|"verified"
---@field id? string
---@field account? string The signer's word, even when verified.
---@field user? string
---@field name? string A label, which is never signed.

---@class fabric.Prompt
---@field text string
---@field attachments fabric.Attachment[]
---@field sender fabric.Sender

---@class fabric.Chunk
---@field type "response"|"query"
---@field text string
---@field attachments fabric.Attachment[]

---@class fabric.Result
---@field text string
---@field attachments fabric.Attachment[]
---@field references string[] The ScratchPad tokens in the text.
---@field thread_id string
---@field root_id string
---@field status? integer The agent's error code, if it sent one.

---@class fabric.Trace
---@field thread_id string
---@field root_id string

---@class fabric.SearchOptions
---@field wait? number How long to listen; 1 s.

---@class fabric.SendOptions
---@field attachments? fabric.Attachment[]

---@class fabric.QuestionOptions: fabric.SendOptions
---@field timeout? number 60 s.

---@class fabric.PromptOptions: fabric.SendOptions
---@field timeout? number For the whole reply; 600 s.
---@field silence? number Between two messages; 60 s.
---@field tool_call_id? string For the edge record.

---@class fabric.AskOptions: fabric.PromptOptions
---@field on_question? fun(text: string, attachments: fabric.Attachment[]): string?

---@class fabric.Reply
local Reply = {}

---Sends a chunk of the reply.
---@param text string
---@param options? fabric.SendOptions
---@return true? sent
---@return string? message
---@return caucus.Code? code
function Reply:send(text, options) end

---Asks the caller, and waits for the answer.
---@param question string
---@param options? fabric.QuestionOptions
---@return string? answer
---@return fabric.Attachment[]|string attachments_or_message
---@return caucus.Code? code
function Reply:ask(question, options) end

---Ends the reply with an error.
---@param status 400|401|403|404|409|429|500
---@param message string
function Reply:fail(status, message) end

---Publishes served records for a wrapped program.
---@param harness "claude"|"openclaw"
---@param thread_id string The program's own id for its session.
---@return true? bound
---@return string? message
---@return caucus.Code? code
function Reply:served_by(harness, thread_id) end

---@class fabric.Stream
local Stream = {}

---Waits for the next chunk. Returns `nil` alone at the end.
---@return fabric.Chunk? chunk
---@return string? message
---@return caucus.Code? code
function Stream:next() end

---@param question fabric.Chunk
---@param text? string With none, the agent is told that there is no answer.
---@param options? fabric.SendOptions
---@return true? sent
---@return string? message
---@return caucus.Code? code
function Stream:answer(question, text, options) end

---All that has arrived so far.
---@return fabric.Result result
function Stream:result() end

---Stops listening. The agent is not told.
function Stream:close() end

local fabric = {}

---@param options? fabric.SearchOptions
---@return fabric.Agent[]? agents
---@return string? message
---@return caucus.Code? code
function fabric.list(options) end

---@param target string An address, or a kind that only one address has.
---@param options? fabric.SearchOptions
---@return fabric.Agent? agent
---@return string? message
---@return caucus.Code? code
function fabric.find(target, options) end

---Prompts an agent, and waits for the whole reply.
---@param agent string|fabric.Agent
---@param text string
---@param options? fabric.AskOptions
---@return fabric.Result? result
---@return string? message
---@return caucus.Code? code
---@return fabric.Result? partial What arrived before a failure.
function fabric.ask(agent, text, options) end

---Prompts an agent, for a reply that is read as it arrives.
---@param agent string|fabric.Agent
---@param text string
---@param options? fabric.PromptOptions
---@return fabric.Stream? stream
---@return string? message
---@return caucus.Code? code
function fabric.prompt(agent, text, options) end

---The running call's trace, fit to store; `nil` outside one.
---@return fabric.Trace? trace
---@return integer? turns
function fabric.trace() end

---Makes `trace` that of the running call, and of what it spawns from now on.
---@param trace? fabric.Trace
---@param turns? integer
---@return boolean restored
function fabric.restore(trace, turns) end

---The headers for one call to a model. With no argument, it counts a turn.
---@param trace? fabric.Trace
---@return table<string, string> headers
function fabric.headers(trace) end

---The id of a durable run; `nil` outside a trace.
---@param tool_call_id? string
---@return string? id
function fabric.run_id(tool_call_id) end

---@param text string
---@return string[] tokens The ScratchPad tokens in it.
function fabric.references(text) end

---@param token string
---@return table? reference
---@return string? message
---@return caucus.Code? code
function fabric.parse_reference(token) end

return fabric
