-- An agent that anyone on NATS can prompt. Given one candidate a line, it advises the last.
--
--   export NATS_URL=nats://127.0.0.1:4222
--   caucus examples/adviser.lua --id main --set fabric_kind=adviser &
--   caucus prompt adviser "$(printf 'agent-a\nagent-b')"

---@param prompt fabric.Prompt
---@param reply fabric.Reply
---@return string? advice
function on_prompt(prompt, reply)
  local advice
  for line in prompt.text:gmatch "[^\r\n]+" do
    advice = line
  end
  if not advice then reply:fail(400, "give one candidate a line") end
  return advice
end
