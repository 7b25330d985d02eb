-- One vote each, and every option tied for the most votes wins.
local ballots = require "rules.lib.ballots"
local json = require "caucus.json"

local rule = {}

---@param election rules.Election
---@param votes rules.Vote[]
---@return rules.Count
function rule.count(election, votes)
  local tally, most = {}, 0
  for option in pairs(election.subject_spec.voting_options_map) do
    tally[option] = 0
  end
  for _, vote in ipairs(votes) do
    local choice = ballots.first_choice(vote.vote_data)
    if type(choice) == "string" then -- a write-in counts, if the task's check let it through
      tally[choice] = (tally[choice] or 0) + 1
      most = math.max(most, tally[choice])
    end
  end

  local winners = json.array {}
  for option, count in pairs(tally) do
    if count == most and most > 0 then winners[#winners + 1] = option end
  end
  table.sort(winners)
  return { winners = winners, tally = tally }
end

return rule
