-- The `caucus.llm` module: the conversation around a completion.
-- bindings/modules/llm.c has the wire.
local native = ...
local json = require "caucus.json"

local llm = {}

local KEYS = {
  "prompt",
  "messages",
  "system",
  "model",
  "base_url",
  "api_key",
  "headers",
  "timeout",
  "retries",
  "temperature",
  "max_tokens",
  "parameters",
  "on_text",
  "json",
  "check",
  "guard",
  "tools",
  "max_turns",
  "max_corrections",
}
local TYPES = {
  prompt = "string",
  messages = "table",
  system = "string",
  model = "string",
  tools = "table",
  temperature = "number",
  max_tokens = "number",
  parameters = "table",
  check = "function",
  max_turns = "number",
  max_corrections = "number",
}
local DEFAULT_TURNS, DEFAULT_CORRECTIONS = 20, 3
local TOOL_RESULT_BYTES = 256 * 1024

---@param value any
---@param kind type
---@return any # `value`, if it is of that kind; the wire may hold null or anything else.
local function if_a(value, kind) return type(value) == kind and value or nil end

---@param guard llm.Guard
---@param text string
---@return string? text
---@return string? reason
function llm.screen(guard, text)
  local check, redact = guard, nil
  if type(guard) == "table" then
    check, redact = guard.check, guard.redact
  end
  if type(check) ~= "function" then error("a guard is a function, or a table with `check`", 2) end
  local passed, reason = check(text)
  if passed then return text end
  local redacted = redact and redact(text)
  if redacted and check(redacted) then return redacted end
  return nil, tostring(reason or "the guard blocked it")
end

---@param options llm.Options
local function check_options(options)
  native.check_options(options, KEYS)
  for key, kind in pairs(TYPES) do
    if options[key] ~= nil and type(options[key]) ~= kind then
      error(("option '%s' must be a %s, not a %s"):format(key, kind, type(options[key])), 3)
    end
  end
  if not options.prompt and not options.messages then error("give a prompt, or messages", 3) end
  if options.guard and options.on_text then
    error("a guard needs the whole answer, so it cannot go with on_text", 3)
  end
  for i, tool in ipairs(options.tools or {}) do
    if type(tool) ~= "table" or type(tool.name) ~= "string" or type(tool.run) ~= "function" then
      error(("tools[%d] must have a name and a function `run`"):format(i), 3)
    end
  end
end

---@param options llm.Options
---@return llm.Message[]
local function opening(options)
  local messages = json.array()
  local system = options.system
  if options.json then -- the API refuses JSON mode unless a message asks for JSON
    system = (system and system .. "\n\n" or "") .. "Answer with one JSON object and nothing else."
  end
  if system then messages[1] = { role = "system", content = system } end
  table.move(options.messages or {}, 1, #(options.messages or {}), #messages + 1, messages)
  if options.prompt then messages[#messages + 1] = { role = "user", content = options.prompt } end
  return messages
end

---@param options llm.Options
---@return table
local function request_body(options)
  local body = {
    model = options.model or native.default_model(),
    messages = opening(options),
    temperature = options.temperature,
    max_tokens = options.max_tokens,
    stream = options.on_text and true,
    stream_options = options.on_text and { include_usage = true },
  }
  if options.json then
    body.response_format = options.json == true and { type = "json_object" }
      or { type = "json_schema", json_schema = { name = "answer", schema = options.json } }
  end
  for i, tool in ipairs(options.tools or {}) do
    local parameters = tool.parameters or { type = "object", properties = {} }
    body.tools = body.tools or {}
    body.tools[i] = {
      type = "function",
      ["function"] = { name = tool.name, description = tool.description, parameters = parameters },
    }
  end
  for key, value in pairs(options.parameters or {}) do
    body[key] = value
  end
  return body
end

---@param body table
---@param options llm.Options
---@return table? reply
---@return string? message
---@return caucus.Code? code
local function complete(body, options)
  local exchange <close>, message, code = native.start(body, options)
  if not exchange then return nil, message, code end
  local streamed = false
  while true do
    local news, failure, kind = exchange:next()
    if type(news) ~= "string" then
      local whole = news and not streamed and if_a(news.choices[1].message.content, "string")
      if options.on_text and whole and whole ~= "" then options.on_text(whole) end
      return news, failure, kind
    elseif news ~= "" then
      streamed = true
      options.on_text(news)
    end
  end
end

---A mistake of the model's, and a tool's `nil, message`, go back to the model. An error raises.
---@param tools llm.Tool[]
---@param call table
---@return string
local function run_tool(tools, call)
  local wanted = if_a(call["function"], "table") or {}
  local text = if_a(wanted.arguments, "string") or ""
  local arguments, problem = json.decode(text == "" and "{}" or text)
  local result
  if type(arguments) ~= "table" then
    problem = "the arguments are not a JSON object: " .. (problem or text)
  else
    problem = "there is no tool called " .. tostring(wanted.name)
    for _, tool in ipairs(tools) do
      if tool.name == wanted.name then
        result, problem = tool.run(arguments, call.id)
      end
    end
  end
  if result == nil and problem then result = { error = native.valid_text(tostring(problem)) } end
  text = type(result) == "string" and result or json.encode(result)
  if #text > TOOL_RESULT_BYTES then text = text:sub(1, TOOL_RESULT_BYTES) .. "\n[truncated]" end
  return native.valid_text(text)
end

---Models like to wrap JSON in a fence or a sentence.
---@param text string
---@return table? value
---@return string? problem
local function decode_object(text)
  local first, last = text:find("{", 1, true), text:match "^.*()}"
  if not first or not last then return nil, "it is not a JSON object" end
  local value, problem = json.decode(text:sub(first, last))
  return value, problem
end

---Fills in `answer.text` and `answer.json`, or says what is wrong with them.
---@param answer llm.Answer
---@param text string?
---@param options llm.Options
---@return string? problem
local function judge(answer, text, options)
  local problem
  if not text or not text:find "%S" then return "it is empty" end
  if options.guard then
    -- Written afresh, since a needless escape would hide a word from the guard.
    local object = options.json and decode_object(text)
    text, problem = llm.screen(options.guard, object and json.encode(object) or text)
  end
  if not text then return problem end
  answer.text = text
  if options.json then
    answer.json, problem = decode_object(text)
    if not answer.json then return problem end
  end
  if not options.check then return nil end
  local passed, reason = options.check(answer.json or text)
  return not passed and tostring(reason or "it did not pass the check") or nil
end

---@param total llm.Usage
---@param usage any
local function add_usage(total, usage)
  usage = if_a(usage, "table") or {}
  total.input_tokens = total.input_tokens + (math.tointeger(usage.prompt_tokens) or 0)
  total.output_tokens = total.output_tokens + (math.tointeger(usage.completion_tokens) or 0)
end

---@param options llm.Options
---@return llm.Answer? answer
---@return string? message
---@return caucus.Code? code
function llm.chat(options)
  if type(options) ~= "table" then error("expected a table such as {prompt = ...}", 2) end
  check_options(options)
  local body = request_body(options)
  if not body.model then
    return nil, "OPENAI_MODEL is not set, and no model was given", "invalid"
  end
  local messages = body.messages
  local answer = { messages = messages, usage = { input_tokens = 0, output_tokens = 0 } }
  local turns = options.max_turns or DEFAULT_TURNS
  local corrections = options.max_corrections or DEFAULT_CORRECTIONS

  while true do
    if body.tools and turns <= 1 then body.tool_choice = "none" end
    local reply, failure, code = complete(body, options)
    if not reply then return nil, failure, code end
    add_usage(answer.usage, reply.usage)
    local choice = reply.choices[1]
    local text, calls =
      if_a(choice.message.content, "string"), if_a(choice.message.tool_calls, "table")
    calls = calls and calls[1] and calls
    messages[#messages + 1] = { role = "assistant", content = text or "", tool_calls = calls }

    if if_a(choice.message.refusal, "string") and choice.message.refusal ~= "" then
      return nil, "the model refused: " .. choice.message.refusal, "refused"
    elseif calls and (turns <= 1 or not body.tools) then
      return nil, "the model still calls tools after its last turn (max_turns)", "limit"
    elseif calls then
      turns = turns - 1
      for _, call in ipairs(calls) do
        call = if_a(call, "table") or {}
        local content = run_tool(options.tools, call)
        messages[#messages + 1] = { role = "tool", tool_call_id = call.id, content = content }
      end
    else
      local problem = judge(answer, text, options)
      answer.model, answer.finish_reason =
        if_a(reply.model, "string"), if_a(choice.finish_reason, "string")
      if not problem then return answer end
      if corrections < 1 then
        return nil, "the model's answer cannot be used: " .. problem, "bad_reply"
      end
      corrections = corrections - 1
      local complaint = ("That answer cannot be used: %s. Answer again."):format(
        native.valid_text(problem)
      )
      messages[#messages + 1] = { role = "user", content = complaint }
    end
  end
end

return llm
