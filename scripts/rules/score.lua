-- The highest sum of scores wins. Scores are bounded, or one voter could outweigh all the others.
local counting = require "rules.lib.counting"

local stock = counting.rule "score"
local rule = { count = stock.count }

---@param election rules.Election
---@param vote rules.Vote
---@return rules.Verdict
function rule.check(election, vote)
  local verdict = stock.check(election, vote)
  if not verdict.qualified then return verdict end
  local least = counting.setting(election, "min_score") or 0
  local most = counting.setting(election, "max_score") or 100
  for _, score in pairs(vote.vote_data.scores) do
    if score < least or score > most then
      return { qualified = false, reason = ("scores must be from %s to %s"):format(least, most) }
    end
  end
  return verdict
end

return rule
