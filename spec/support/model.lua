-- A stand-in for an OpenAI-style chat completions server.
local http = require "spec.support.http"
local json = require "spec.support.json"

local model = {}

-- A whole reply. `message` is its text, or its fields.
function model.says(message)
  message = type(message) == "string" and { content = message } or message
  message.role, message.content = "assistant", message.content or json.null
  return {
    json = {
      id = "chatcmpl-1",
      object = "chat.completion",
      model = "tiny-1",
      choices = {
        {
          index = 0,
          message = message,
          finish_reason = message.tool_calls and "tool_calls" or "stop",
        },
      },
      usage = { prompt_tokens = 10, completion_tokens = 3, total_tokens = 13 },
    },
  }
end

-- A reply that calls tools, each given as { name, arguments as text }.
function model.calls(...)
  local calls = {}
  for i, call in ipairs { ... } do
    calls[i] = {
      id = "call_" .. i,
      type = "function",
      ["function"] = { name = call[1], arguments = call[2] },
    }
  end
  return model.says { tool_calls = calls }
end

function model.fails(status, message, code, headers)
  return {
    status = status,
    headers = headers,
    json = { error = { message = message, code = code } },
  }
end

-- One server-sent event.
function model.event(delta, finish_reason)
  local choice = { index = 0, delta = delta, finish_reason = finish_reason or json.null }
  return "data: " .. json.encode { model = "tiny-1", choices = { choice } } .. "\n\n"
end

function model.streams(...)
  return { headers = { ["content-type"] = "text/event-stream" }, body = table.concat { ... } }
end

model.END =
  'data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":2}}\n\ndata: [DONE]\n\n'

-- Gives `replies` in turn, and then the last again; or what that function returns for a request.
-- Each request gains `json`. `env` leads a script here.
function model.serve(replies)
  local server
  server = http.serve(function(request)
    assert(request.line == "POST /v1/chat/completions HTTP/1.1", request.line)
    assert(request.headers["content-type"] == "application/json")
    request.json = json.decode(request.body)
    assert(type(request.json.model) == "string" and #request.json.messages > 0)
    if type(replies) == "function" then return replies(request) end
    return replies[math.min(#server.requests, #replies)]
  end)
  server.env = {
    OPENAI_BASE_URL = server.url .. "/v1/",
    OPENAI_MODEL = "tiny",
    OPENAI_API_KEY = "sk-from-env",
  }
  return server
end

return model
