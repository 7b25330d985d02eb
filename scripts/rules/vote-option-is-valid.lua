-- Qualifies a ballot whose first choice is one of the task's options.
local ballots = require "rules.lib.ballots"

local rule = {}

---@param election rules.Election
---@param vote rules.Vote
---@return rules.Verdict
function rule.check(election, vote)
  local choice = ballots.first_choice(vote.vote_data)
  if election.subject_spec.voting_options_map[choice] ~= nil then return { qualified = true } end
  return { qualified = false, reason = "selected_option is not one of the task's options" }
end

return rule
