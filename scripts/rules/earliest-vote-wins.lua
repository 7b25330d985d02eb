-- Breaks a tie for the option that got a vote first. If none of them got one, the tie stands.
local ballots = require "rules.lib.ballots"

local rule = {}

---@param _ rules.Election
---@param votes rules.Vote[]
---@param tied string[]
---@return rules.Count
function rule.break_tie(_, votes, tied)
  local is_tied = {}
  for _, option in ipairs(tied) do
    is_tied[option] = true
  end
  for _, vote in ipairs(votes) do
    local choice = ballots.first_choice(vote.vote_data)
    if is_tied[choice] then return { winners = { choice } } end
  end
  return { winners = tied }
end

return rule
