-- What the stock rules share about reading ballots.
local field = require "rules.lib.field"

local ballots = {}

---The option that a ballot puts first: its `selected_option`, or else the head of its `ranking`.
---@param vote_data table
---@return any option
function ballots.first_choice(vote_data)
  local ranking = vote_data.ranking
  return field(vote_data, "selected_option") or type(ranking) == "table" and ranking[1] or nil
end

---@param scores table
---@return string[]
local function best_scored(scores)
  local best, highest = {}, -math.huge
  for option, score in pairs(scores) do
    if type(score) == "number" and score > highest then
      best, highest = {}, score
    end
    if score == highest then best[#best + 1] = option end
  end
  return best
end

---The options that a ballot of any kind likes best.
---@param vote_data table
---@return any[] options
function ballots.favourites(vote_data)
  local choice = ballots.first_choice(vote_data) or field(vote_data, "approved")
  if type(choice) == "table" then return choice end
  if choice == nil and type(vote_data.scores) == "table" then
    return best_scored(vote_data.scores)
  end
  return { choice }
end

return ballots
