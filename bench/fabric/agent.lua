-- The twin of spec/fabric/peer/agent.mjs. `hold` is seconds before the echo.
local caucus = require "caucus"

local hold = tonumber(caucus.settings.hold)

---@param prompt fabric.Prompt
---@return string echo
function on_prompt(prompt)
  if hold and hold > 0 then caucus.sleep(hold) end
  return "echo: " .. prompt.text
end
