-- Plurality, in which a write-in counts if the task's check let it through.
local ballots = require "rules.lib.ballots"
local counting = require "rules.lib.counting"

local rule = {}

---@param election rules.Election
---@param votes rules.Vote[]
---@return rules.Count
function rule.count(election, votes)
  local options = {}
  for option in pairs(election.subject_spec.voting_options_map) do
    options[option] = true
  end
  for _, vote in ipairs(votes) do
    local choice = ballots.first_choice(vote.vote_data)
    if type(choice) == "string" and not choice:find "\0" then options[choice] = true end
  end
  local count = counting.count("plurality", election, votes, options)
  return { winners = count.winners, tally = count.tally }
end

return rule
