---@meta caucus.llm
-- Chat completions from an OpenAI-style server.

local llm = {}

---@class llm.Message
---@field role "system" | "user" | "assistant" | "tool"
---@field content string
---@field tool_calls? table[]
---@field tool_call_id? string

---@class llm.Tool
---@field name string
---@field description? string
---@field parameters? table # A JSON Schema for its arguments.
---@field run fun(arguments: table, call_id?: string): any, string?, caucus.Code? # May wait.

---@alias llm.Check fun(answer: any): any, string?
---@alias llm.Guard llm.Check | { check: llm.Check, redact?: fun(text: string): string }

---@class llm.Options
---@field prompt? string # The user's message, after any `messages`.
---@field messages? llm.Message[]
---@field system? string
---@field model? string # By default `OPENAI_MODEL`.
---@field base_url? string # By default `OPENAI_BASE_URL`.
---@field api_key? string # By default `OPENAI_API_KEY`, unless `base_url` is given.
---@field headers? table<string, string>
---@field timeout? number # For each completion, retries included; 120.
---@field retries? integer # After an outage; 3.
---@field temperature? number
---@field max_tokens? integer
---@field parameters? table # More fields for the request.
---@field on_text? fun(text: string) # Streams the answer.
---@field json? boolean | table # Asks for a JSON object; a table is its JSON Schema.
---@field check? llm.Check # Returns a true value, or `false` and what is wrong.
---@field guard? llm.Guard
---@field tools? llm.Tool[]
---@field max_turns? integer # 20.
---@field max_corrections? integer # Times to ask again; 3.

---@class llm.Usage
---@field input_tokens integer
---@field output_tokens integer

---@class llm.Answer
---@field text string
---@field json? table
---@field usage llm.Usage # Of all the turns.
---@field messages llm.Message[] # The whole conversation.
---@field finish_reason? string
---@field model? string

---Waits for the model's answer, running the tools that it calls.
---@param options llm.Options
---@return llm.Answer? answer
---@return string? message
---@return caucus.Code? code
function llm.chat(options) end

---Returns `text` if the guard passes it, or its redacted form if the guard passes that.
---@param guard llm.Guard
---@param text string
---@return string? text
---@return string? reason
function llm.screen(guard, text) end

return llm
