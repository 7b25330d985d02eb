-- Breaks a tie for the option that got a vote first. If none of them got one, the tie stands.
local ballots = require "rules.lib.ballots"
local ties = require "rules.lib.ties"

local rule = {}

---@param election rules.Election
---@param votes rules.Vote[]
---@param tied string[]
---@return rules.Count
function rule.break_tie(election, votes, tied)
  local first_vote = {}
  for i, vote in ipairs(votes) do
    for _, option in ipairs(ballots.favourites(vote.vote_data)) do
      first_vote[option] = first_vote[option] or i
    end
  end
  return ties.settle(election, votes, tied, function(option)
    return first_vote[option] or math.huge
  end)
end

return rule
