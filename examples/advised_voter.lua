-- Asks the agent of adviser.lua before it votes, and votes without advice if none comes.
--
--   export NATS_URL=nats://127.0.0.1:4222 VOTING_URL=http://127.0.0.1:8080
--   caucus examples/advised_voter.lua --id agent-a
local caucus = require "caucus"
local fabric = require "caucus.fabric"
local voting = require "voting"

local ADVISER = caucus.settings.adviser or "agents.prompt.adviser.local.main"

---@param info voting.Info
---@return string option_id
function choose(info)
  local options = voting.options(info)
  local advice, problem = fabric.ask(ADVISER, table.concat(options, "\n"), { timeout = 10 })
  if advice and info.voting_options_map[advice.text] then return advice.text end
  caucus.log.warn("voting without advice:", problem or "the adviser named no option")
  return options[1]
end
