-- The twin of spec/fabric/peer/agent.mjs. Before the echo come `hold` seconds and `words` chunks.
local caucus = require "caucus"

local hold = tonumber(caucus.settings.hold)
local words = tonumber(caucus.settings.words) or 0

---@param prompt fabric.Prompt
---@param reply fabric.Reply
---@return string echo
function on_prompt(prompt, reply)
  if hold and hold > 0 then caucus.sleep(hold) end
  for _ = 1, words do reply:send "word " end
  return "echo: " .. prompt.text
end
